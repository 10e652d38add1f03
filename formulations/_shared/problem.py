"""What convex and semi-supervised problems share: fields that nobody can change, and a kernel."""

from collections.abc import Callable
from copy import copy as shallow_copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Array, Matrix
from svmref.kernels.gram import Gram

_CSR_PARTS = "data", "indices", "indptr"


class _Sealed:
    """The base of an array that NumPy refuses to make writeable."""

    def __init__(self, array: Array, is_checked: bool) -> None:
        self._array, self.is_checked, interface = array, is_checked, array.__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], True)}


def _is_sealed(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, _Sealed)


def _was_checked(array: Array) -> bool:
    return isinstance(array.base, _Sealed) and array.base.is_checked


def _sealed(value: Any, *, copy: bool, checked: bool = False) -> Any:
    if isinstance(value, np.ndarray):
        if not _is_sealed(value):
            return np.asarray(_Sealed(value.copy() if copy else value, checked))
        return np.asarray(_Sealed(value, True)) if checked else value
    if sparse.issparse(value) and value.format == "csr":
        rows = shallow_copy(value) if is_checked(value) else sparse.csr_array(value)
        for name in _CSR_PARTS:
            setattr(rows, name, _sealed(getattr(value, name), copy=copy, checked=checked))
        return rows
    return value


def borrowed(X: Any) -> Any:
    """Return ``X`` in a form that a problem takes without a copy. The caller must not change it."""
    return _sealed(X, copy=False)


def as_checked(X: Matrix, *, copy: bool = False) -> Matrix:
    """The same for finite float64 rows, C-ordered or canonical CSR. No problem checks them."""
    return _sealed(X, copy=copy, checked=True)


def is_checked(X: Any) -> bool:
    """Whether ``X`` is what :func:`as_checked` returned, and no part or view of it."""
    if isinstance(X, np.ndarray):
        return X.ndim == 2 and _was_checked(X)
    return type(X) is sparse.csr_array and all(
        _was_checked(getattr(X, part)) for part in _CSR_PARTS
    )


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A frozen dataclass that holds its own read-only copy of every array."""

    #: Where kernel values come from: the definition, unless :meth:`using` names another source.
    make_gram: ClassVar[Callable[..., Gram]] = Gram

    def _set(self, **values: Any) -> None:
        """Store checked values."""
        for name, value in values.items():
            object.__setattr__(self, name, _sealed(value, copy=True))

    def _replace(self, **changes: Any) -> Self:
        """Return the same method with other arguments, and the same source of kernel values."""
        return replace(self, **changes).using(self.make_gram)

    def _without_caches(self) -> Self:
        other = object.__new__(type(self))
        for name, value in vars(self).items():
            if not isinstance(getattr(type(self), name, None), cached_property):
                object.__setattr__(other, name, value)
        return other

    def using(self, make_gram: Callable[..., Gram]) -> Self:
        """Return this problem with its Gram matrices made by ``make_gram(kernel, X)``."""
        if make_gram is self.make_gram:
            return self
        other = self._without_caches()
        other._set(make_gram=make_gram)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def _describe(self, size: str) -> str:
        values = self.__getstate__().items()
        shown = (f"{name}={value!r}" for name, value in values if not getattr(value, "shape", ()))
        return f"{type(self).__name__}({size}, {', '.join(shown)})"
