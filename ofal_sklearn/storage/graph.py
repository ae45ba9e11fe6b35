"""Between a graph of Python objects and a file's flat list of them. What is shared stays shared."""

import functools
import math
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from ofal_sklearn.storage.archive import Contents
from ofal_sklearn.storage.codec import Codec, Needed, Part, name_of
from ofal_sklearn.storage.parts import dump_parts, load_parts
from ofal_sklearn.storage.values import VALUE_CODECS

_PLAIN = {type(None), bool, int, str}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def pack(value: Any, without: Mapping[str, Any]) -> Contents:
    """``value`` as JSON and arrays, less the user's code and the objects in ``without``."""
    packer = _Packer({name: one for name, one in without.items() if one is not None})
    try:
        packer.contents.root = packer.pack(value, "estimator")
    except RecursionError as error:
        raise ValueError("The model refers back to itself. Remove that link.") from error
    packer.contents.other_members = dump_parts(packer.parts)
    return packer.contents


class _Packer:
    def __init__(self, without: Mapping[str, Any]) -> None:
        self.contents = Contents(needs={name: name_of(value) for name, value in without.items()})
        self.parts: list[Any] = []
        self.arguments: dict[Hashable, str] = {}
        # Each value is kept, so that its address is not given to another.
        self.seen = {_identity(value): ({"needed": n}, value) for n, value in without.items()}

    def pack(self, value: Any, name: str) -> Any:
        """``name`` is that of the attribute that holds ``value``. The user's code is called so."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if (identity := _identity(value)) in self.seen:
            return self.seen[identity][0]
        if kind is list:
            return [item if type(item) in _PLAIN else self.pack(item, name) for item in value]
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self.pack(list(value), name)}
        if kind in (dict, OrderedDict) and all(type(key) is str for key in value):
            return {"named": {key: self.pack(item, key.strip("_")) for key, item in value.items()}}
        if kind in (dict, OrderedDict):
            return {"dict": self.pack([list(pair) for pair in value.items()], name)}
        if kind is Needed:
            return {"needed": self._argument_for(value, name)}
        if kind is Part:
            packed = {"part": _added(self.parts, value.value)}
        elif kind in (np.ndarray, np.memmap) and _suits_npy(value.dtype):
            packed = {"array": _added(self.contents.arrays, value)}
        else:
            tag, fields = _split(value, name)
            node = {"kind": tag, "fields": self.pack(fields, name)}
            packed = {"ref": _added(self.contents.objects, node)}
        self.seen[identity] = packed, value
        return packed

    def _argument_for(self, needed: Needed, name: str) -> str:
        if needed.key not in self.arguments:
            argument, number = name, 1
            while argument in self.contents.needs:
                argument = f"{name}_{(number := number + 1)}"
            self.arguments[needed.key] = argument
            self.contents.needs[argument] = name_of(needed.code)
        self.arguments.setdefault(needed.also_supplies or needed.key, self.arguments[needed.key])
        return self.arguments[needed.key]


class Unpacker:
    """Builds a file's objects, each once, when they are first asked for."""

    def __init__(self, contents: Contents, supplied: Mapping[str, Any]) -> None:
        self.contents, self.supplied = contents, supplied
        self._built: dict[int, Any] = {}

    @functools.cached_property
    def parts(self) -> list[Any]:
        return load_parts(self.contents.other_members)

    def build(self, node: dict[str, Any]) -> Any:
        """The object that one entry of the file's list stands for."""
        return codec_for(node["kind"]).build(*self.unpack(node["fields"]))

    def unpack(self, packed: Any) -> Any:
        """The value that a piece of the manifest stands for."""
        if type(packed) is list:
            return [item if type(item) in _PLAIN else self.unpack(item) for item in packed]
        if type(packed) is not dict:
            return packed
        ((tag, content),) = packed.items()
        match tag:
            case "ref":
                if content not in self._built:
                    self._built[content] = self.build(self.contents.objects[content])
                return self._built[content]
            case "float":  # NumPy's own NaN, because scikit-learn looks for it with "is"
                return np.nan if content == "nan" else float(content)
            case "named":
                return {key: self.unpack(item) for key, item in content.items()}
            case "array":
                return self.contents.arrays[content]
            case "part":
                return self.parts[content]
            case "needed":
                return self.supplied[content]
        return (dict if tag == "dict" else _COLLECTIONS[tag])(self.unpack(content))


def codec_for(tag: str) -> Codec:
    """The codec of the objects of kind ``tag``."""
    for codec in _codecs():
        if codec.tag == tag:
            return codec
    raise ValueError(f"it holds an object of the unknown kind {tag!r}")


def _codecs() -> Iterator[Codec]:
    yield from VALUE_CODECS
    from ofal_sklearn.storage.objects import model_codecs  # imports torch, which takes seconds

    yield from model_codecs()


def _split(value: Any, name: str) -> tuple[str, list[Any]]:
    codec = next((codec for codec in _codecs() if codec.accepts(value)), None)
    try:
        if codec is None:
            raise TypeError("loading it would take its code")
        fields = codec.split(value)
        if codec.is_data:
            codec.build(*fields)  # so that nothing is written that cannot be read
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        problem = f"{name} holds a {name_of(type(value))}, which cannot be saved: {error}"
        raise ValueError(f"{problem}. Convert it, take it out, or use pickle.") from error
    return codec.tag, fields


def _suits_npy(dtype: np.dtype) -> bool:
    return not dtype.hasobject and len(dtype.names or ()) < 50  # NumPy reads no longer header


def _added(items: list[Any], item: Any) -> int:
    items.append(item)
    return len(items) - 1


def _identity(value: Any) -> Hashable:
    if type(value) in (np.ndarray, np.memmap):  # a learner holds the caller's pool and a view of it
        return value.ctypes.data, value.shape, value.strides, value.dtype
    return id(value)
