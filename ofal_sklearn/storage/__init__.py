"""Saving and loading, in a versioned format that holds no code."""

from ofal_sklearn.storage.saving import load, save

__all__ = ["load", "save"]
