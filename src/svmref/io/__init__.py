"""Users' files: one reader for every command, and writing that cannot leave half a file."""

from svmref.io.data import read_data
from svmref.io.text import file_error, read_text, write_atomically

__all__ = ["file_error", "read_data", "read_text", "write_atomically"]
