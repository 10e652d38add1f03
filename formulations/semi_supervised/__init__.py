"""Formulations that also use unlabelled rows."""

__all__: list[str] = []
