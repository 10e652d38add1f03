"""Searches over the labels of unlabelled rows."""
