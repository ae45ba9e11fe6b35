"""The one error that a mistake in a user's file raises."""

import os
from collections.abc import Iterable


class DataFileError(ValueError):
    """A file that cannot be used as it is: what is wrong and where, then what to do about it."""

    def __init__(self, path: str | os.PathLike[str], problem: str, remedy: str) -> None:
        super().__init__(path, problem, remedy)
        self.path = path
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return " ".join(f"{self.path}: {self.problem.rstrip('.')}. {self.remedy}".splitlines())


def listed(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few of `names` for a message, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def counted(number: int, noun: str, plural: str = "") -> str:
    """Write ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
