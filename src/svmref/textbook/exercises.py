"""Exercises that check themselves."""

from typing import Any

import numpy as np


def check_answer(answer: Any, right: Any, hint: str = "", tol: float = 1e-3) -> None:
    """Print whether numbers match the ``right`` ones to a relative ``tol``, without showing those.

    An ``answer`` of ``...`` or ``None`` is one that has not been given yet.

    >>> check_answer([1 / 4, 0], [0.25, 1e-17])
    Right.
    >>> check_answer(2, 4, hint="The band has two sides.")
    Not yet. The band has two sides.
    """
    if answer is ... or answer is None:
        print("Put your answer in place of the dots, and run the cell again.")
        return
    right = np.asarray(right, dtype=float).squeeze()
    try:
        answer = np.asarray(answer, dtype=float).squeeze()
    except TypeError, ValueError:
        answer = None
    if answer is None or answer.shape != right.shape:
        form = ["one number", f"a list of {right.size} numbers", f"an array of shape {right.shape}"]
        print(f"Not yet. The answer is {form[min(right.ndim, 2)]}.")
    elif np.allclose(answer, right, rtol=tol, atol=tol / 1000):
        print("Right.")
    else:
        print(f"Not yet. {hint}".strip())
