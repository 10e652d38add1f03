"""The axes and the symbols of one run of a primal.

The run's data have a different length along each axis, so a length tells which axis is meant. What
stays the same in a second run, on data of other sizes, was typed as a number.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from svmref._runtime.lazy import cp, sympy
from svmref.errors import InputError
from svmref.textbook.general.algebra import BOTH, Axis, Index, Indices, Symbol, When, fresh
from svmref.textbook.general.evaluation import Values
from svmref.textbook.general.tracing import Run, as_array, fingerprint, is_numeric

#: An axis of a typed length up to this is written out, as two planes w₁ and w₂ are.
WRITTEN_OUT = 4
Reader = Callable[[Run], Any]


class Dimension(NamedTuple):
    """An axis of an array. It has no index if its length is 1, and several if it was flattened."""

    indices: Indices = ()
    whens: tuple[When, ...] = ()  #: which entries of the whole axis it holds

    def renamed(self, names: dict[Index, Index]) -> Dimension:
        indices = tuple(names.get(i, i) for i in self.indices)
        return Dimension(indices, tuple(when.renamed(names) for when in self.whens))

    def copy(self) -> Dimension:
        return self.renamed(fresh(self.indices))


def unreadable(what: str) -> InputError:
    return InputError(
        f"Cannot derive this model for any data: {what}. "
        "derive(problem) works on the numbers of one small instance."
    )


class Vocabulary:
    def __init__(self, run: Run, literals: set[float]) -> None:
        self.run, self.literals = run, literals
        self.scalars: dict[Any, Reader] = {}  #: parameters and sizes, as SymPy symbols
        self.values = Values(run, self.scalars)
        self.sizes: dict[int, Any] = {}  #: each known length as a SymPy expression
        self.arrays: dict[Any, Symbol] = {}  #: by fingerprint
        self.labels: list[Symbol] = []  #: the arrays that take a few values
        self.maps: dict[Any, Symbol] = {}  #: by the fingerprint of their index array
        self.positions: dict[Axis, Symbol] = {}
        self.written_out: dict[Axis, range] = {}  #: the axes of a typed length, such as two planes
        self.taken: set[str] = set()
        self.assumed: dict[Any, None] = {}  #: what was taken to be positive
        self._dimensions: dict[int, Dimension] = {}

    def unused(self, *names: str) -> str:
        """Take the first of these names that is still free, or else the last with a number."""
        more = (f"{names[-1]}{k}" for k in range(2, len(self.taken) + 3))
        name = next(name for name in (*names, *more) if name not in self.taken)
        self.taken.add(name)
        return name

    def scalar(self, name: str, read: Reader, **assumptions: bool) -> Any:
        sign = "positive" if read(self.run) > 0 else "real"
        symbol = sympy.Symbol(self.unused(name), **{sign: True}, **assumptions)
        self.scalars[symbol] = read
        return symbol

    def sign(self, coef: Any) -> int:
        """Return a coefficient's sign near the default arguments, noting what that assumes."""
        sign = 1 if self.values.coefficient(coef) > 0 else -1
        if not (sign * coef).is_positive:
            for part in sympy.Mul.make_args(sympy.factor(coef)):
                base = part.as_base_exp()[0]
                if not base.is_number and not base.is_positive and not base.is_integer:
                    self.assumed[base if self.values.coefficient(base) > 0 else -base] = None
        return sign

    def axis(self, size: Any, letters: str, measure: Reader, space: str | None = None) -> Axis:
        """Add an axis, unless one of its length is known. ``size`` may be a new name."""
        length = measure(self.run)
        if length not in self._dimensions:
            size = self.scalar(size, measure, integer=True) if isinstance(size, str) else size
            self.sizes[length] = size
            self._dimensions[length] = Dimension((Index(Axis(size, letters, measure, space)),))
        return self._dimensions[length].indices[0].axis

    def subset(self, name: str, dimension: Dimension) -> None:
        """Let the number of entries that meet some conditions stand for those entries."""

        def count(run: Run) -> int:
            return int(Values(run, self.scalars).inside(dimension.whens, dimension.indices).sum())

        length = count(self.run)
        if length > 1 and length not in self._dimensions:
            self._dimensions[length] = dimension
            self.sizes[length] = self.scalar(name, count, integer=True)

    def dimension(self, length: int) -> Dimension:
        if length != 1 and length not in self._dimensions:
            self._discover(length)
        return self._dimensions[length].copy() if length != 1 else Dimension()

    def _discover(self, length: int) -> None:
        if length in self.literals and length <= WRITTEN_OUT:
            axis = self.axis(sympy.Integer(length), "jl", lambda _: length)
            self.written_out[axis] = range(length)
            return
        whole = {n: d.indices[0].axis for n, d in self._dimensions.items() if not d.whens}
        for n, base in whole.items():
            if abs(step := length - n) <= 2 and base not in self.written_out:
                self.axis(base.size + step, base.letters, lambda run: base.measure(run) + step)  # noqa: B023
                return
        for _, value, read, _ in self.run.names():
            if length in (shape := getattr(value, "shape", ())):
                at = shape.index(length)
                self.axis("m", "htu", lambda run: read(run).shape[at])  # noqa: B023
                return
        raise unreadable(f"it has an axis of length {length} that no named array has")

    def array(self, name: str, read: Reader, kind: str = "data") -> Symbol:
        """Add an array of data."""
        value = as_array(read(self.run))
        dimensions = [self.dimension(length) for length in value.shape]
        indices = tuple(i for d in dimensions for i in d.indices)
        support = tuple(when for d in dimensions for when in d.whens)
        symbol = Symbol(self.unused(name), indices, kind, read, support=support)
        return self.arrays.setdefault(fingerprint(value), symbol)

    def label(self, symbol: Symbol, cells: set[int]) -> None:
        """Say that an array takes only these values, so that they pick subsets of its axis."""
        symbol.cells = frozenset(cells)
        self.labels.append(symbol)
        for cell in cells:
            suffix = {1: "positive", -1: "negative"}.get(cell, cell) if -1 in cells else cell
            inside = When(symbol, symbol.indices, frozenset({cell}))
            self.subset(f"n_{suffix}", Dimension(symbol.indices, (inside,)))
        for cell in cells:
            outside = When(symbol, symbol.indices, symbol.cells - {cell})
            self.subset("m", Dimension(symbol.indices, (outside,)))

    def map(self, symbol: Symbol, target: Axis) -> Symbol:
        """Return the symbol for an array of indices into an axis."""
        assert symbol.read is not None
        key = fingerprint(symbol.read(self.run)), target
        indices = (*symbol.indices, Index(target))
        return self.maps.setdefault(
            key, Symbol(symbol.name, indices, "map", symbol.read, cells=BOTH)
        )

    def position(self, axis: Axis) -> Symbol:
        """Return the array 0, 1, 2, … along an axis."""
        cells = frozenset(self.written_out.get(axis, ()))
        return self.positions.setdefault(axis, Symbol("", (Index(axis),), "position", cells=cells))

    def cases(self, indices: Indices) -> Iterator[tuple[str, list[When]]]:
        """Yield a suffix and the conditions for each choice of the indices that are written out."""
        short = [i for i in indices if i.axis in self.written_out]
        for choice in np.ndindex(*(len(self.written_out[i.axis]) for i in short)):
            whens = [self.at(i, k) for i, k in zip(short, choice, strict=True)]
            yield "".join(str(k + 1) for k in choice), whens

    def at(self, index: Index, position: int) -> When:
        return When(self.position(index.axis), (index,), frozenset({position}))


def numbers_in(run: Run) -> set[float]:
    """Return the lengths and the scalars that occur in a run."""
    problem, numbers = run.model.problem, set[float]()
    pending = [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]
    pending += [operation.args for _, operation in run.log]
    while pending:
        value = pending.pop()
        if isinstance(value, cp.Constant):
            pending.append(value.value)
        elif isinstance(value, cp.Expression):
            pending += [*value.args, *value.shape, getattr(value, "M", None)]
        elif isinstance(value, tuple | list):
            pending += value
        elif is_numeric(value) and len(few := np.unique(as_array(value).flat[:1000])) <= 4:
            numbers.update(np.abs(few))
    return numbers
