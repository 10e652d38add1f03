"""Solvers for the linear kernel, which keep w and never form a kernel value."""
