"""Whether a model can take a kernel.

A kernel fixes the feature vectors only up to a rotation. So a model has a meaning under a kernel
just when rotating the rows and the weight vectors together changes none of its parts.
"""

from itertools import zip_longest
from typing import Any

import numpy as np

from svmref._runtime.arrays import Array, dense
from svmref.errors import InputError
from svmref.reduction import tree
from svmref.reduction.space import Space, reflected
from svmref.reduction.tree import Node, Values


def random_values(parts: dict[str, Node]) -> Values:
    """Return a value in general position for each variable."""
    rng = np.random.default_rng(0)
    return {id(v): rng.uniform(0.1, 0.9, v.shape) for p in parts.values() for v in p.variables()}


def invariants(part: Node, values: Values) -> list[Array]:
    """Return the numbers in a term or a constraint that a rotation must leave alone.

    They include the argument of every atom but a norm, since a flat piece could hide a change.
    """
    found: list[Any] = []

    def see(node: Node, arguments: list[Any]) -> None:
        if not tree.is_linear_atom(node) and not tree.is_euclidean(node):
            found.extend(map(dense, arguments))

    match tree.kind(part):
        case "equality":  # two vectors may be equal
            found.append(np.linalg.norm(dense(tree.evaluate(part.expr, values, see))))
        case "soc":
            bound, vectors = (dense(tree.evaluate(side, values, see)) for side in part.args)
            found += [bound, np.linalg.norm(vectors, axis=part.axis if vectors.ndim > 1 else None)]
        case _:
            for side in [part] if hasattr(part, "curvature") else part.args:
                found.append(dense(tree.evaluate(side, values, see)))
    return found


def agree(first: list[Array], second: list[Array]) -> bool:
    """Whether two lists of arrays are the same, to rounding."""
    if [np.shape(a) for a in first] != [np.shape(b) for b in second]:
        return False
    sizes = (np.abs(a[np.isfinite(a)]).max(initial=0) for a in map(np.asarray, first))
    pairs = zip(first, second, sizes, strict=True)
    return all(np.allclose(a, b, 0, 1e-8 * size + 1e-12, equal_nan=True) for a, b, size in pairs)


def refusal(part: str) -> InputError:
    """The error for a part that a rotation changes."""
    return InputError(
        f"{part} uses single coordinates of feature space, which a kernel does not fix. With a "
        "kernel, w may enter only through its norm and the scores, as in z @ (X @ w), and a "
        "NumPy call on the entries or columns of X, such as X**2, has no meaning. Use the linear "
        "kernel on explicit features."
    )


def require_invariant(parts: dict[str, Node], space: Space) -> None:
    """Refuse a part that sees more of the weight vectors than their scores and inner products."""
    values = random_values(parts)
    values |= {id(v): np.full(v.shape, 0.5) for v, _ in space.vectors if id(v) not in values}
    W = space.stacked(values)
    values |= space.scored(space.phi @ W)
    turned = values | space.unstacked(reflected(W))
    if name := first_difference(parts, values, parts, turned):
        raise refusal(name)


def first_difference(
    first: dict[str, Node], values: Values, second: dict[str, Node], others: Values
) -> str | None:
    """Compare two statements of one model, part by part, and name the first that differs."""
    for name, counterpart in zip_longest(first, second.values()):
        if name is None or counterpart is None:
            return "The number of constraints"
        if not agree(invariants(first[name], values), invariants(counterpart, others)):
            return str(name)
    return None
