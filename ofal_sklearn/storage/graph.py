"""Between a graph of Python objects and a file's flat list of them. What is shared stays shared."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ofal_sklearn.storage.allowed import name_of
from ofal_sklearn.storage.archive import Contents

Node: TypeAlias = dict[str, Any]

_PLAIN = {type(None), bool, int, str}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


@dataclass(frozen=True)
class Codec:
    """One kind of object in a file: how to know it, write it down and build it again."""

    kind: str
    accepts: Callable[[Any], bool]
    pack: Callable[[Any, "Packer"], Node]
    unpack: Callable[[Node, "Unpacker"], Any]


class Packer:
    """Turns values into JSON, and collects all that they refer to in ``contents``."""

    def __init__(self, codecs: Sequence[Codec]) -> None:
        self.codecs = codecs
        self.contents = Contents()
        #: The attribute being packed, after which the user's code in it is named.
        self.attribute = "estimator"
        #: From a piece of the user's code to the argument of ``load`` that supplies it.
        self.arguments: dict[Hashable, str] = {}
        # Each value is kept, so that its address is not given to another.
        self._seen: dict[Hashable, tuple[int, Any]] = {}

    def pack(self, value: Any) -> Any:
        """``value`` as JSON. Only plain data is written in place; the rest is a ``ref``."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return value if _is_plain(value) else [self.pack(item) for item in value]
        if kind in _COLLECTIONS.values():
            return {kind.__name__: [self.pack(item) for item in value]}
        if kind in (dict, OrderedDict):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        identity = _identity(value)
        if identity not in self._seen:
            codec = self._codec(value)
            node = {"kind": codec.kind, **codec.pack(value, self)}
            self._seen[identity] = len(self.contents.objects), value
            self.contents.objects.append(node)
        return {"ref": self._seen[identity][0]}

    def pack_attributes(self, attributes: Mapping[str, Any]) -> Node:
        """An object's attributes as a JSON object."""
        outer, packed = self.attribute, {}
        for name, value in attributes.items():
            self.attribute = name.strip("_")
            packed[name] = self.pack(value)
        self.attribute = outer
        return packed

    def argument_for(self, key: Hashable, code: Any, name: str | None = None) -> str:
        """The argument of ``load`` that will supply ``code``. Equal keys share one."""
        if key not in self.arguments:
            argument = name = name or self.attribute
            number = 1
            while argument in self.contents.needs:
                number += 1
                argument = f"{name}_{number}"
            self.arguments[key], self.contents.needs[argument] = argument, name_of(code)
        return self.arguments[key]

    def _codec(self, value: Any) -> Codec:
        for codec in self.codecs:
            if codec.accepts(value):
                return codec
        raise ValueError(
            f"{self.attribute} holds a {name_of(type(value))}, which cannot be saved without its "
            "code. Take it out, or use pickle."
        )


class Unpacker:
    """Builds a file's objects in order. Each refers only to earlier ones."""

    def __init__(
        self, codecs: Sequence[Codec], contents: Contents, supplied: Mapping[str, Any]
    ) -> None:
        self.contents, self.supplied = contents, supplied
        self._codecs = {codec.kind: codec for codec in codecs}
        self._built: list[Any] = []

    def build(self) -> Any:
        """The object that was saved."""
        for node in self.contents.objects:
            self._built.append(self._codecs[node["kind"]].unpack(node, self))
        return self.unpack(self.contents.root)

    def unpack(self, packed: Any) -> Any:
        """Undo :meth:`Packer.pack`."""
        if isinstance(packed, list):
            return packed if _is_plain(packed) else [self.unpack(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((tag, content),) = packed.items()
        if tag == "ref":
            return self._built[content]
        if tag == "float":
            # NumPy's own NaN, because scikit-learn looks for it with "is".
            return np.nan if content == "nan" else float(content)
        return (dict if tag == "dict" else _COLLECTIONS[tag])(self.unpack(content))

    def unpack_attributes(self, packed: Node) -> dict[str, Any]:
        """Undo :meth:`Packer.pack_attributes`."""
        return {name: self.unpack(value) for name, value in packed.items()}


def _is_plain(items: list[Any]) -> bool:
    """A short cut for the ids and text columns of a large pool."""
    return _PLAIN.issuperset(map(type, items))


def _identity(value: Any) -> Hashable:
    if type(value) in (np.ndarray, np.memmap):
        # A learner holds both the caller's pool and a view of it.
        return value.ctypes.data, value.shape, value.strides, value.dtype
    return id(value)
