"""Saving and loading, in a versioned format that holds no code. Importing it loads no torch."""

from ofal_sklearn.storage.files import dumps, load, loads, save
from ofal_sklearn.storage.format_1 import is_project, read_format_1_project

__all__ = ["dumps", "is_project", "load", "loads", "read_format_1_project", "save"]
