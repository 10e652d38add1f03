"""Class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmref import checks
from svmref.arrays import Array
from svmref.errors import InputError


def class_factors(class_weight: Any, classes: Array, y: Array, repeats: Array | None) -> Array:
    """Return the factor on C for each class. ``y`` holds positions in ``classes``.

    ``"balanced"`` is n/(k·n_c), with each row counted ``repeats`` times.
    """
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class, but a stray key beside a class with no weight is a slip.
        if unknown and any(label not in class_weight for label in labels):
            raise InputError(f"class_weight names {unknown}, but the classes are {labels}.")
        given = ((class_weight.get(label, 1), f"class_weight[{label!r}]") for label in labels)
        return np.array([checks.positive(value, name, or_zero=True) for value, name in given])
    checks.choice(class_weight, "class_weight, unless a dict,", ("balanced",))
    totals = np.bincount(y, repeats).astype(float)
    fair = totals.sum() / np.count_nonzero(totals)
    return np.asarray(np.divide(fair, totals, out=np.zeros(len(totals)), where=totals > 0))
