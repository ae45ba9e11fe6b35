"""How estimators, their inner state and their functions are stored."""

import inspect
import re
from collections.abc import Hashable
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator

from ofal_sklearn.data.rows import is_dask
from ofal_sklearn.runtime import is_usable
from ofal_sklearn.storage.allowed import has_name, is_state, name_of, named_code, state_class
from ofal_sklearn.storage.graph import Codec, Node, Packer, Unpacker
from ofal_sklearn.storage.networks import SuppliedCodeError, share_module_argument

_SKOPS_LIBRARIES = ("sklearn.", "numpy.", "scipy.", "_loss.")


def _pack_state(value: Any, packer: Packer) -> Node:
    share_module_argument(value, packer)
    attributes = packer.pack_attributes(value.__getstate__() or {})
    return {"class": name_of(type(value)), "attributes": attributes}


def _unpack_state(node: Node, unpacker: Unpacker) -> Any:
    cls = state_class(node["class"])
    if cls is None:
        raise ValueError(f"it names the class {node['class']!r}, which is not allowed")
    return _rebuilt(cls, node, unpacker)


def _rebuilt(cls: Any, node: Node, unpacker: Unpacker) -> Any:
    attributes = unpacker.unpack_attributes(node["attributes"])
    if attributes.get("device") not in (None, "auto") and not is_usable(attributes["device"]):
        attributes["device"] = "auto"
    rebuilt = cls.__new__(cls)
    if hasattr(cls, "__setstate__"):
        rebuilt.__setstate__(attributes)
    else:
        vars(rebuilt).update(attributes)  # also for a frozen dataclass
    return rebuilt


def _pack_users_estimator(estimator: Any, packer: Packer) -> Node:
    argument = packer.argument_for(id(type(estimator)), estimator)
    return {"argument": argument, **_pack_state(estimator, packer)}


def _unpack_users_estimator(node: Node, unpacker: Unpacker) -> Any:
    supplied = unpacker.supplied[node["argument"]]
    cls = supplied if inspect.isclass(supplied) else type(supplied)
    if cls.__name__ != node["class"].rpartition(".")[2]:
        raise SuppliedCodeError(
            f"{node['argument']} is a {name_of(cls)}, but a {node['class']} was saved. Pass that."
        )
    return _rebuilt(cls, node, unpacker)


def _is_library_part(value: Any) -> bool:
    is_function = inspect.isfunction(value)
    name = name_of(value if is_function else type(value))
    return name.startswith("sklearn." if is_function else _SKOPS_LIBRARIES) and (
        type(value).__name__ != "_ArrayFunctionDispatcher"  # np.mean and its like can do anything
    )


def _pack_part(part: Any, packer: Packer) -> Node:
    packer.contents.parts.append(part)
    return {"number": len(packer.contents.parts) - 1}


def _pack_partial(function: partial, packer: Packer) -> Node:
    return {
        "name": name_of(function.func),
        "args": packer.pack(function.args),
        "keywords": packer.pack_attributes(function.keywords),
    }


def _unpack_partial(node: Node, unpacker: Unpacker) -> partial:
    keywords = unpacker.unpack_attributes(node["keywords"])
    return partial(named_code()[node["name"]], *unpacker.unpack(node["args"]), **keywords)


def _pack_users_code(code: Any, packer: Packer) -> Node:
    key: Hashable = id(code)
    if not (is_dask(code) or inspect.isfunction(code) or inspect.isclass(code)):
        # Training copies a callable object, and the copies are not further arguments.
        described = repr([code, getattr(code, "__dict__", None)])
        key = name_of(code), re.sub(r"0x[0-9a-fA-F]+", "", described)
    return {"argument": packer.argument_for(key, code)}


OBJECT_CODECS = [
    Codec(
        "name",
        has_name,
        lambda code, _: {"name": name_of(code)},
        lambda node, _: named_code()[node["name"]],
    ),
    Codec(
        "partial",
        lambda value: type(value) is partial and has_name(value.func),
        _pack_partial,
        _unpack_partial,
    ),
    Codec("object", is_state, _pack_state, _unpack_state),
    Codec(
        "users_estimator",
        lambda value: isinstance(value, BaseEstimator),
        _pack_users_estimator,
        _unpack_users_estimator,
    ),
    Codec(
        "part",
        _is_library_part,
        _pack_part,
        lambda node, unpacker: unpacker.contents.parts[node["number"]],
    ),
    # A Dask array is a recipe for rows, which makes it code.
    Codec(
        "users_code",
        lambda value: callable(value) or is_dask(value),
        _pack_users_code,
        lambda node, unpacker: unpacker.supplied[node["argument"]],
    ),
]
