"""Estimators that also learn from unlabelled rows."""

__all__: list[str] = []
