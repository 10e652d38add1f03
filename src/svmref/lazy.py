"""CVXPY and pandas, imported on first use: the fast path needs neither, and both load slowly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["cp", "pd"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd
else:
    cp, pd = _Module("cvxpy"), _Module("pandas")
