"""Checks of settings, with messages that name the argument, the value and the remedy."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any, minimum: int = 1, *, auto: bool = False) -> None:
    """Require a whole number of at least ``minimum``, or "auto" where that is allowed."""
    if auto and isinstance(value, str) and value == "auto":
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        _refuse(name, value, f"a whole number of at least {minimum}", auto)


def check_range(name: str, value: Any, low: float, high: float, *, auto: bool = False) -> None:
    """Require a number from ``low`` to ``high``, or "auto" where that is allowed."""
    if auto and isinstance(value, str) and value == "auto":
        return
    if not isinstance(value, Real) or not low <= float(value) <= high:
        _refuse(name, value, f"a number from {low} to {high}", auto)


def check_choice(name: str, value: Any, choices: Collection[str], otherwise: str = "") -> None:
    """Require one of the names in ``choices``; ``otherwise`` tells what else would have done."""
    if not isinstance(value, str) or value not in choices:
        names = "one of " + ", ".join(map(repr, choices))
        _refuse(name, value, f"{names}, or {otherwise}" if otherwise else names, auto=False)


def _refuse(name: str, value: Any, wanted: str, auto: bool) -> None:
    alternative = " or 'auto'" if auto else ""
    raise ValueError(f"{name}={value!r} is not valid. Pass {wanted}{alternative}.")
