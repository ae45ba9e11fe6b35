"""Between a graph of Python objects and a file's flat list of them. What is shared stays shared."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from ofal_sklearn.storage.archive import Contents
from ofal_sklearn.storage.values import VALUE_CODECS, Codec, Needed, name_of

_PLAIN = {type(None), bool, int, str}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Packer:
    """Turns values into JSON, and collects all that they refer to in ``contents``."""

    def __init__(self, without: Mapping[str, Any]) -> None:
        self.contents = Contents(needs={name: name_of(value) for name, value in without.items()})
        self._arguments: dict[Hashable, str] = {}
        # Each value is kept, so that its address is not given to another.
        self._seen: dict = {_identity(one): ({"needed": n}, one) for n, one in without.items()}

    def pack(self, value: Any, name: str) -> Any:
        """``name`` is that of the attribute that holds ``value``. The user's code is called so."""
        kind = type(value)
        if kind in _PLAIN or (kind is float and math.isfinite(value)):
            return value
        if kind is float:
            return {"float": repr(value)}
        if (identity := _identity(value)) in self._seen:
            return self._seen[identity][0]
        if kind is list:
            return [item if type(item) in _PLAIN else self.pack(item, name) for item in value]
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self.pack(list(value), name)}
        if kind in (dict, OrderedDict) and all(type(key) is str for key in value):
            return {"named": {key: self.pack(item, key.strip("_")) for key, item in value.items()}}
        if kind in (dict, OrderedDict):
            return {"dict": self.pack([list(pair) for pair in value.items()], name)}
        if kind is Needed:
            return {"needed": self._argument_for(value, value.name or name)}
        # NumPy reads no header with a long list of fields.
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject and len(value.dtype) < 50:
            self.contents.arrays.append(value)
            self._seen[identity] = {"array": len(self.contents.arrays) - 1}, value
        else:
            tag, fields = _split(value, name)
            self.contents.objects.append({"kind": tag, "fields": self.pack(fields, name)})
            self._seen[identity] = {"ref": len(self.contents.objects) - 1}, value
        return self._seen[identity][0]

    def _argument_for(self, needed: Needed, name: str) -> str:
        argument, number = self._arguments.get(needed.key, name), 1
        while needed.key not in self._arguments and argument in self.contents.needs:
            argument = f"{name}_{(number := number + 1)}"
        self.contents.needs.setdefault(argument, name_of(needed.code))
        self._arguments = {needed.key: argument, needed.also_supplies: argument} | self._arguments
        return argument


class Unpacker:
    """Builds a file's objects, each once, when they are first asked for."""

    def __init__(self, contents: Contents, supplied: Mapping[str, Any]) -> None:
        self.contents, self.supplied = contents, supplied
        self._built: dict[int, Any] = {}

    def build(self, node: dict[str, Any]) -> Any:
        """The object that one entry of the file's list stands for."""
        return build(node["kind"], *self.unpack(node["fields"]))

    def unpack(self, packed: Any) -> Any:
        """Undo :meth:`Packer.pack`."""
        if type(packed) is list:
            return [item if type(item) in _PLAIN else self.unpack(item) for item in packed]
        if type(packed) is not dict:
            return packed
        ((tag, content),) = packed.items()
        if tag == "ref" and content not in self._built:
            self._built[content] = self.build(self.contents.objects[content])
        if tag == "float":  # NumPy's own NaN, because scikit-learn looks for it with "is"
            return np.nan if content == "nan" else float(content)
        if tag == "named":
            return {key: self.unpack(item) for key, item in content.items()}
        places: Any = {"ref": self._built, "array": self.contents.arrays, "needed": self.supplied}
        if tag in places:
            return places[tag][content]
        return (dict if tag == "dict" else _COLLECTIONS[tag])(self.unpack(content))


def build(tag: str, *fields: Any) -> Any:
    """An object of the kind ``tag``."""
    for codec in _codecs():
        if codec.tag == tag:
            return codec.build(*fields)
    raise ValueError(f"it holds an object of the unknown kind {tag!r}")


def _codecs() -> Iterator[Codec]:
    yield from VALUE_CODECS
    from ofal_sklearn.storage.objects import model_codecs  # imports torch, which takes seconds

    yield from model_codecs()


def _split(value: Any, name: str) -> tuple[str, list[Any]]:
    problem = f"{name} holds a {name_of(type(value))}, which cannot be saved"
    codec = next((codec for codec in _codecs() if codec.accepts(value)), None)
    if codec is None:
        raise ValueError(f"{problem} without its code. Take it out, or use pickle.")
    try:
        fields = codec.split(value)
        if codec.is_data:
            codec.build(*fields)  # so that nothing is written that cannot be read
    except Exception as error:
        raise ValueError(f"{problem} ({error}). Convert it, take it out, or use pickle.") from error
    return codec.tag, fields


def _identity(value: Any) -> Hashable:
    if type(value) in (np.ndarray, np.memmap):  # a learner holds the caller's pool and a view of it
        return value.ctypes.data, value.shape, value.strides, value.dtype
    return id(value)
