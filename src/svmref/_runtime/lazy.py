"""Libraries that load slowly, and so wait for their first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["cp", "pd", "sympy"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd
    import sympy
else:
    cp, pd, sympy = _Module("cvxpy"), _Module("pandas"), _Module("sympy")
