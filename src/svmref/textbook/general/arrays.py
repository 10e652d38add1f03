"""NumPy's array operations, which are CVXPY's too, on formulas."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmref.textbook.general.algebra import (
    BOTH,
    Index,
    Indices,
    Sum,
    Symbol,
    When,
    call,
    fresh,
    number,
    total,
)
from svmref.textbook.general.calculus import bracketed, factors_in, given
from svmref.textbook.general.vocabulary import WRITTEN_OUT, Dimension, Vocabulary, unreadable


def is_affine(formula: Sum) -> bool:
    """Whether it is affine in the variables, given that no two of them are multiplied."""
    return not any(
        power != 1 or getattr(factor, "name", "group") != "group"
        for factor, power, term in factors_in(formula)
        if Sum((replace(term, factors=((factor, power),)),)).has("variable")
    )


def times(a: Sum, b: Sum) -> Sum:
    """Multiply, and keep an affine factor in its brackets, as in y_i(w·x_i + b)."""
    a, b = (b, a) if a.has("variable") else (a, b)
    if len(b.terms) > 1 and len(a.terms) == 1 and b.has("variable") and is_affine(b):
        return bracketed(b, a)
    return a * b


@dataclass(frozen=True)
class Tensor:
    """An array whose entries are one formula in the indices of its dimensions."""

    formula: Sum
    dimensions: tuple[Dimension, ...]
    words: Vocabulary

    @property
    def indices(self) -> Indices:
        return tuple(i for d in self.dimensions for i in d.indices)

    @property
    def support(self) -> tuple[When, ...]:
        return tuple(when for d in self.dimensions for when in d.whens)

    def holding(self, formula: Sum) -> Tensor:
        return replace(self, formula=formula)

    def shaped(self, *dimensions: Dimension) -> Tensor:
        return replace(self, dimensions=dimensions)

    def renamed(self, names: dict[Index, Index]) -> Tensor:
        dimensions = tuple(d.renamed(names) for d in self.dimensions)
        return Tensor(self.formula.renamed(names), dimensions, self.words)

    def broadcast(self, shape: tuple[int, ...]) -> Tensor:
        padded = (Dimension(),) * (len(shape) - len(self.dimensions)) + self.dimensions
        pairs = zip(padded, shape, strict=True)
        return self.shaped(*(d if d.indices else self.words.dimension(n) for d, n in pairs))

    def transposed(self, axes: Any = None) -> Tensor:
        return self.shaped(*(self.dimensions[k] for k in axes or range(len(self.dimensions))[::-1]))

    def reshaped(self, shape: tuple[int, ...], order: str = "C") -> Tensor:
        """Add or drop axes of length 1, or flatten."""
        full = [d for d in self.dimensions if d.indices]
        if len(full) > 1 and sum(n != 1 for n in shape) == 1:
            flat = self.shaped(*full[:: -1 if order == "F" else 1])
            full = [Dimension(flat.indices, flat.support)]
        elif len(full) != sum(n != 1 for n in shape) or any(
            len(d.indices) == 1 and not d.whens and self.words.values.shape(d.indices) != (n,)
            for d, n in zip(full, (n for n in shape if n != 1), strict=True)
        ):
            raise unreadable("it reshapes one axis into others")
        return self.shaped(*(Dimension() if n == 1 else full.pop(0) for n in shape))

    def _parted(self, axis: Any, keep: bool) -> tuple[Tensor, tuple[Dimension, ...]]:
        """Return the dimensions to be reduced, and those of the result."""
        every = range(len(self.dimensions))
        gone = every if axis is None else [every[k] for k in np.atleast_1d(axis)]
        left = [Dimension() if k in gone else self.dimensions[k] for k in every]
        dimensions = tuple(d for k, d in enumerate(left) if keep or k not in gone)
        return self.shaped(*(self.dimensions[k] for k in gone)), dimensions

    def _written_out(self) -> tuple[list[Sum], list[Index]]:
        """Return the formula for each choice of the short indices, and the other indices."""
        cases = [given(self.formula, whens) for _, whens in self.words.cases(self.indices)]
        return cases, [i for i in self.indices if i.axis not in self.words.written_out]

    def sum(self, axis: Any = None, keep: bool = False) -> Tensor:
        gone, dimensions = self._parted(axis, keep)
        (cases, over), inside = gone._written_out(), number(1).where(gone.support)
        parts = (
            bracketed(case, inside, over)
            if over
            and all(term.has("variable") for term in case.terms)
            and is_affine(case)
            and not any(i.is_feature for i in over)
            else (inside * case).summed(over)
            for case in cases
        )
        return Tensor(total(parts), dimensions, self.words)

    def reduced(self, name: str, axis: Any = None, keep: bool = False) -> Tensor:
        """Return the "norm" or the "max" along an axis."""
        gone, dimensions = self._parted(axis, keep)
        if name == "norm":
            formula = call(name, self.formula.where(gone.support), over=gone.indices)
        elif gone.support:
            raise unreadable("it takes a maximum over some of the rows")
        else:
            cases, over = gone._written_out()
            formula = call(name, *cases, over=over)
        return Tensor(formula, dimensions, self.words)

    def __matmul__(self, other: Tensor) -> Tensor:
        if not (self.dimensions and other.dimensions):
            return combined(times, self, other)
        if len(other.dimensions) == 1:
            return combined(times, self, other).sum(-1)
        return combined(times, self.shaped(*self.dimensions, Dimension()), other).sum(-2)

    def selected(self, at: int, mask: Tensor) -> Tensor:
        """Keep the entries that a mask picks, from dimension ``at`` on."""
        end = at + len(mask.dimensions)
        _, part = lined_up(self.shaped(*self.dimensions[at:end]), mask, keep=True)
        if len(part.formula.terms) != 1:
            raise unreadable("it picks entries by a compound or an empty condition")
        whens = number(1).where([*part.support, *part.formula.terms[0].whens]).terms[0].whens
        picked = Dimension(part.indices, tuple(whens))
        dimensions = (*self.dimensions[:at], picked, *self.dimensions[end:])
        return Tensor(given(self.formula, whens), dimensions, self.words)

    def taken(self, at: int, source: Dimension, image: Symbol | Index) -> Tensor:
        """Index dimension ``at`` by a map from ``source``, or by one of its indices."""
        old = self.dimensions[at]
        if old.whens or len(old.indices) != 1:
            raise unreadable("it indexes a selection of rows again")
        if isinstance(image, Index):
            formula = self.formula.renamed({old.indices[0]: image})
        else:
            link = number(1).where([When(image, (*source.indices, *old.indices))])
            formula = bracketed(self.formula, link, old.indices)
        dimensions = (*self.dimensions[:at], source, *self.dimensions[at + 1 :])
        return Tensor(formula, dimensions, self.words)

    def sliced(self, at: int, key: slice | int) -> Tensor:
        """Index dimension ``at``. An integer leaves a dimension of length 1."""
        if key == slice(None) or not self.dimensions[at].indices:
            return self
        index = self.dimensions[at].indices[0]
        axis = index.axis
        chosen = np.atleast_1d(np.arange(self.words.values.length(axis))[key])
        if axis in self.words.written_out and len(chosen) == 1:
            formula = given(self.formula, [self.words.at(index, chosen[0])])
            dimensions = (*self.dimensions[:at], Dimension(), *self.dimensions[at + 1 :])
            return Tensor(formula, dimensions, self.words)
        start, source = int(chosen[0]), self.words.dimension(len(chosen))
        last = start > 2 and start == self.words.values.length(axis) - 1
        if (np.diff(chosen) != 1).any() or source.whens or (start > 2 and not last):
            raise unreadable("it takes a slice that does not start at the beginning")

        def images(run: Any) -> Any:
            lengths = [i.axis.measure(run) for i in source.indices]
            return (
                axis.measure(run) - 1 if last else start + (np.arange(*lengths) if lengths else 0)
            )

        indices = (*source.copy().indices, Index(axis))
        shift = Symbol(str(axis.size if last else start), indices, "shift", images, cells=BOTH)
        key_of_shift = (shift.name, *(i.axis for i in indices))
        return self.taken(at, source, self.words.maps.setdefault(key_of_shift, shift))


def lined_up(*tensors: Tensor, keep: bool = False) -> list[Tensor]:
    """Broadcast arrays to the same dimensions. ``keep`` keeps the first one's indices."""
    width = max(len(tensor.dimensions) for tensor in tensors)
    dimensions, formulas = [Dimension()] * width, []
    for position, tensor in enumerate(tensors):
        names = {} if keep and not position else fresh(tensor.indices)
        for at, own in enumerate(tensor.dimensions, width - len(tensor.dimensions)):
            if not dimensions[at].indices:
                dimensions[at] = own.renamed(names)
            elif own.indices:
                if [i.axis for i in own.indices] != [i.axis for i in dimensions[at].indices]:
                    raise unreadable("it pairs the entries of two different axes")
                names.update(zip(own.indices, dimensions[at].indices, strict=True))
        formulas.append(tensor.formula.renamed(names))
    return [Tensor(formula, tuple(dimensions), tensors[0].words) for formula in formulas]


def combined(operation: Callable[..., Sum], *tensors: Tensor) -> Tensor:
    """Apply an operation entry by entry."""
    parts = lined_up(*tensors)
    return parts[0].holding(operation(*(part.formula for part in parts)))


def stacked(parts: list[Tensor], axis: int) -> Tensor:
    """Join a few arrays that each have length 1 along an axis."""
    words = parts[0].words
    if any(part.dimensions[axis].indices for part in parts) or len(parts) > WRITTEN_OUT:
        raise unreadable("it joins expressions end to end. Write a term or constraint for each")
    new = words.dimension(len(parts))
    whole = combined(
        lambda *cases: total(
            case.where(words.at(i, k) for i in new.indices) for k, case in enumerate(cases)
        ),
        *parts,
    )
    dimensions = list(whole.dimensions)
    dimensions[axis] = new
    return whole.shaped(*dimensions)
