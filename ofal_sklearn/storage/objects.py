"""How estimators, layers and functions are stored."""

import inspect
import io
import re
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree._tree import Tree
from sklearn.utils import Bunch
from torch import nn

from ofal_sklearn.data.containers import is_dask
from ofal_sklearn.opinions.base import Opinion
from ofal_sklearn.runtime import is_usable
from ofal_sklearn.storage.archive import SuppliedCodeError, open_zip
from ofal_sklearn.storage.names import library_class, name_for, named_code, trusted_parts
from ofal_sklearn.storage.networks import NETWORK_CODECS, architecture, without_callbacks
from ofal_sklearn.storage.table import TABLE, Entry
from ofal_sklearn.storage.values import Codec, Needed, name_of, of_type

# The rest of what nn.Module itself keeps is hooks, and differs between releases of torch.
_MODULE_STATE = {"training", "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"}
_HOOKS = set(vars(nn.Module())) - _MODULE_STATE


def model_codecs() -> Iterator[Codec]:
    """The first that accepts a value stores it."""
    for entry in TABLE:
        split, build = partial(_own_fields, entry), partial(_own, entry)
        yield Codec(entry.tag, partial(_is_own, entry), split, build)
    yield from _OTHER_CODECS


def _is_own(entry: Entry, value: Any) -> bool:
    if not isinstance(value, entry.cls) or _is_changed(value):
        return False
    # A user's subclass of an estimator is stored as its nearest class here.
    nearest = next(one for cls in type(value).__mro__ for one in TABLE if one.cls is cls)
    return nearest is entry and (type(value) is entry.cls or isinstance(value, BaseEstimator))


def _own_fields(entry: Entry, value: Any) -> list[Any]:
    subclass = [] if type(value) is entry.cls else [_needed_class(value), type(value).__name__]
    return [*entry.split(_attributes(value)), *subclass]


def _own(entry: Entry, state: dict[str, Any], others: dict[str, Any], *subclass: Any) -> Any:
    value = _built(
        _supplied_class(*subclass) if subclass else entry.cls, entry.join(state) | others
    )
    entry.finish(value)
    return value


def _is_changed(value: Any) -> bool:
    """Whether it is a layer with a hook or a patched method, which are code."""
    attributes = vars(value).items() if isinstance(value, nn.Module) else ()
    return any(item if name in _HOOKS else hasattr(nn.Module, name) for name, item in attributes)


def _attributes(value: Any) -> dict[str, Any]:
    attributes = dict(value.__getstate__() or {})
    if isinstance(value, nn.Module):
        return {name: item for name, item in attributes.items() if name not in _HOOKS}
    factory, made = attributes.get("module"), getattr(attributes.get("net_"), "module_", None)
    if made is not None and callable(factory) and not isinstance(factory, nn.Module):
        attributes["module"] = Needed(factory, _code_key(factory), architecture(made))
    return without_callbacks(attributes)


def _built(cls: Any, attributes: dict[str, Any]) -> Any:
    if cls is None:
        raise ValueError("it names a class that is not allowed")
    if attributes.get("device") not in (None, "auto") and not is_usable(attributes["device"]):
        attributes["device"] = "auto"
    value = cls.__new__(cls)
    if isinstance(value, nn.Module):
        if any(name in _HOOKS or hasattr(nn.Module, name) for name in attributes):
            raise ValueError(f"it replaces a method of {cls.__name__}")
        nn.Module.__init__(value)
    # Through vars, since a frozen dataclass takes no assignment.
    (value.__setstate__ if hasattr(cls, "__setstate__") else vars(value).update)(attributes)
    return value


def _needed_class(value: Any) -> Needed:
    if isinstance(value, Opinion):
        return Needed(type(value), Opinion, name="opinions")
    return Needed(type(value), id(type(value)))


def _supplied_class(supplied: Any, name: str) -> Any:
    for one in supplied.values() if isinstance(supplied, dict) else [supplied]:
        if (cls := one if inspect.isclass(one) else type(one)).__name__ == name:
            return cls
    raise SuppliedCodeError(f"load was given a {name_of(supplied)} where a {name} was saved.")


def _code_key(code: Any) -> Hashable:
    if is_dask(code) or inspect.isfunction(code) or inspect.isclass(code):
        return id(code)
    # Training copies a callable object, and the copies are not further arguments.
    return name_of(code), re.sub(r"0x[0-9a-fA-F]+", "", repr([code, getattr(code, "__dict__", 0)]))


def _is_library_object(value: Any) -> bool:
    # With any layer of the user's, a network is theirs as a whole.
    parts = value.modules() if isinstance(value, nn.Module) else [value]
    return all(
        library_class(name_of(type(one))) is type(one) and not _is_changed(one) for one in parts
    )


def _is_part(value: Any) -> bool:
    if inspect.isfunction(value):
        return name_of(value).startswith("sklearn.")
    is_dispatcher = type(value).__name__ == "_ArrayFunctionDispatcher"  # np.save can do anything
    libraries = ("sklearn.", "numpy.", "scipy.", "_loss.")
    return name_of(type(value)).startswith(libraries) and not is_dispatcher


def _part_fields(part: Any) -> list[Any]:
    import skops.io  # takes seconds, and most files have no such part

    return [np.frombuffer(skops.io.dumps(part), np.uint8)]


def _part(stored: np.ndarray) -> Any:
    import skops.io

    open_zip(io.BytesIO(stored.tobytes())).close()
    return skops.io.loads(stored.tobytes(), trusted=trusted_parts())


def _tree(arguments: tuple[Any, ...], state: dict[str, Any]) -> Tree:
    (tree := Tree(*arguments)).__setstate__(state)
    return tree


_OTHER_CODECS = [
    Codec("name", name_for, lambda code: [name_for(code)], lambda name: named_code()[name]),
    Codec(
        "partial",
        lambda value: type(value) is partial and name_for(value.func),
        lambda function: [name_for(function.func), function.args, function.keywords],
        lambda name, args, keywords: partial(named_code()[name], *args, **keywords),
    ),
    Codec(
        "library_object",
        _is_library_object,
        lambda value: [name_of(type(value)), _attributes(value)],
        lambda name, attributes: _built(library_class(name), attributes),
    ),
    *NETWORK_CODECS,
    Codec(
        "users_estimator",
        lambda value: isinstance(value, BaseEstimator | Opinion),
        lambda value: [_needed_class(value), type(value).__name__, _attributes(value)],
        lambda cls, name, attributes: _built(_supplied_class(cls, name), attributes),
    ),
    Codec("tree", lambda value: type(value) is Tree, lambda tree: [*tree.__reduce__()[1:]], _tree),
    of_type("bunch", Bunch, lambda bunch: [dict(bunch)], lambda items: Bunch(**items)),
    Codec("part", _is_part, _part_fields, _part, is_data=True),
    Codec(
        "users_code",
        lambda value: callable(value) or is_dask(value),  # a Dask array is a recipe for rows
        lambda code: [Needed(code, _code_key(code))],
        lambda supplied: supplied,
    ),
]
