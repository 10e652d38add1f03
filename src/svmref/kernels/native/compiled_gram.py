"""The fast side's Gram matrix."""

from functools import cached_property

import numpy as np

from svmref._runtime.arrays import EPS, Array, Matrix, read_only
from svmref._runtime.jit import compiled
from svmref.kernels import Kernel
from svmref.kernels.gram import Gram, has_compiled_form
from svmref.kernels.native import panels, stored
from svmref.kernels.native.packing import Packer
from svmref.kernels.prepared import PreparedRows


@compiled
def _largest_by_column(X: Array, out: Array) -> None:
    for i in range(len(X)):
        for f in range(len(out)):
            out[f] = max(out[f], abs(X[i, f]))


@compiled
def _largest_by_index(values: Array, indices: Array, out: Array) -> None:
    for e in range(len(values)):
        column = np.uintp(indices[e])
        out[column] = max(out[column], abs(values[e]))


class CompiledGram(Gram):
    """K(X, X) from the compiled loops, each of which is checked against the definition."""

    is_compiled = True

    _stored_points = stored.CompiledStoredRows
    _accurate_sum = staticmethod(stored.accurate_sum)

    def __init__(self, kernel: Kernel, X: Matrix, *, blas: bool = True, **options: bool) -> None:
        self._blas = blas
        self._packer: Packer | None = None
        super().__init__(kernel, X, **options)
        if self._packer is not None:
            self._packer.check(self._packer.points, K=self.stored)

    def _prepared(self) -> PreparedRows:
        self._packer = Packer(self.kernel, self.X, blas=self._blas)
        self.cancellation = self._packer.points.cancellation()
        self.precision = EPS * (1 + min(self.cancellation, panels.FAR))
        return self._packer.points

    def _whole(self) -> Array:
        if not has_compiled_form(self.kernel):  # then a lack of symmetry must show
            return super()._whole()
        self._require_room()
        return stored.mirrored(self.points)

    @cached_property
    def column_sizes(self) -> Array:
        X, sizes = self.X, np.zeros(self.X.shape[1])
        if isinstance(X, np.ndarray):
            _largest_by_column(read_only(np.ascontiguousarray(X)), sizes)
        else:
            _largest_by_index(read_only(X.data), read_only(X.indices), sizes)
        return sizes

    @cached_property
    def single(self) -> PreparedRows:
        points = self.points.single()
        if self._packer is not None and points is not self.points:
            self._packer.check(points)
        return points
