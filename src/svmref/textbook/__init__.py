"""Tools for reading a paper or a textbook with the mathematics checked."""
