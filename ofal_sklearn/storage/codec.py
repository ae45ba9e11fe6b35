"""How one kind of object is taken apart for a file, and built again."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple


class Codec(NamedTuple):
    """``build(*split(value))`` is like ``value``. The fields may be anything that can be saved."""

    tag: str
    accepts: Callable[[Any], bool]
    split: Callable[[Any], list[Any]]
    build: Callable[..., Any]
    is_data: bool = False


class Needed(NamedTuple):
    """A field that is the user's code. ``load`` asks for one argument for each ``key``."""

    code: Any
    key: Hashable
    also_supplies: Hashable = None


class Part(NamedTuple):
    """A field that is left to skops."""

    value: Any


def of_type(
    tag: str, cls: Any, split: Callable[[Any], list[Any]], build: Callable[..., Any] | None = None
) -> Codec:
    """The codec of the instances of ``cls``, which also builds them unless ``build`` does."""
    return Codec(tag, lambda value: isinstance(value, cls), split, build or cls, True)


def name_of(code: Any) -> str:
    """The full name of a class or function, or else of the object's class."""
    code = code if hasattr(code, "__qualname__") else type(code)
    return f"{getattr(code, '__module__', '')}.{code.__qualname__}"
