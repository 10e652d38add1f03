"""Ways to build a multiclass classifier from binary ones."""
