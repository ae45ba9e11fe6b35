"""How tensors, the user's own modules and skorch nets are stored, whatever their device."""

import inspect
from collections.abc import Hashable
from typing import Any

import torch
from skorch import NeuralNet
from skorch.history import History
from torch import Tensor, nn

from ofal_sklearn.models.copying import deep_copy
from ofal_sklearn.models.training import StepNet
from ofal_sklearn.runtime import is_usable, seeded
from ofal_sklearn.storage.archive import SuppliedCodeError
from ofal_sklearn.storage.values import Codec, Needed, name_of, of_type

_TRAINED_PARTS = ("module_", "criterion_", "optimizer_")
_DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


def architecture(module: nn.Module) -> Hashable:
    """What modules share if one argument of ``load`` can supply them all."""
    return type(module), repr(module), *(weights.shape for weights in module.parameters())


def without_callbacks(settings: dict[str, Any]) -> dict[str, Any]:
    """skorch's callbacks are code, and ``load`` asks for them as one list."""
    if not isinstance(callbacks := settings.get("callbacks"), list | tuple) or not callbacks:
        return settings
    return settings | {"callbacks": Needed(callbacks, ("callbacks", *map(name_of, callbacks)))}


def _here(device: Any) -> Any:
    return device if device is None or is_usable(device) else "cpu"


def _tensor_fields(tensor: Tensor) -> list[Any]:
    values = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
    # The layout of its weights decides how a convolution is computed, and so how it rounds.
    is_channels_last = tensor.ndim == 4 and tensor.stride(1) == 1
    learns = tensor.requires_grad if isinstance(tensor, nn.Parameter) else None
    return [values, str(tensor.dtype), str(tensor.device), is_channels_last, learns]


def _tensor(values: Any, dtype: str, device: str, is_channels_last: bool, learns: Any) -> Tensor:
    layout = torch.channels_last if is_channels_last else torch.contiguous_format
    tensor = torch.as_tensor(values).to(
        _here(device), _DTYPES[dtype], False, True, memory_format=layout
    )
    return tensor if learns is None else nn.Parameter(tensor, learns)


def _users_module(supplied: Any, weights: dict[str, Any], training: bool) -> nn.Module:
    with seeded(0):  # new layers draw their weights from the caller's generator
        module = deep_copy(supplied) if isinstance(supplied, nn.Module) else supplied()
    floats = [one for one in weights.values() if torch.is_tensor(one) and one.is_floating_point()]
    if floats:
        module.to(floats[0].device, floats[0].dtype)
    _set_weights(module, weights)
    return module.train(training)


def _set_weights(target: Any, weights: Any) -> None:
    try:
        target.load_state_dict(weights)
    except RuntimeError as error:
        remedy = "The module does not take the saved weights. Pass the architecture that was saved."
        raise SuppliedCodeError(" ".join([remedy, *str(error).split()])) from error


def _users_net_fields(net: NeuralNet) -> list[Any]:
    taken = {*inspect.signature(NeuralNet).parameters, *inspect.signature(type(net)).parameters}
    settings = {n: value for n, value in vars(net).items() if n in taken or "__" in n.strip("_")}
    settings = without_callbacks(settings)
    if not net.initialized_:
        return [type(net), settings, {}]
    trained = {name: getattr(net, name).state_dict() for name in _TRAINED_PARTS}
    classes = getattr(net, "classes_inferred_", None)
    return [type(net), settings, trained | {"history": net.history.to_list(), "classes": classes}]


def _users_net(cls: Any, settings: dict[str, Any], trained: dict[str, Any]) -> NeuralNet:
    cls = type(cls) if isinstance(cls, NeuralNet) else cls
    if not issubclass(cls, NeuralNet):
        raise ValueError(f"it names {name_of(cls)} as a skorch net")
    module = deep_copy(settings["module"])  # it may be the caller's, and skorch trains in place
    net = cls(**settings | {"module": module, "device": _here(settings["device"])})
    if trained:
        with seeded(0):
            net.initialize()
        for name in _TRAINED_PARTS:
            _set_weights(getattr(net, name), trained[name])
        net.history = History(trained["history"])
        if trained["classes"] is not None:
            net.classes_inferred_ = trained["classes"]
    return net


NETWORK_CODECS = [
    Codec("tensor", torch.is_tensor, _tensor_fields, _tensor),
    of_type("tensor_shape", torch.Size, lambda shape: [list(shape)]),
    of_type("device", torch.device, lambda at: [str(at)], lambda at: torch.device(_here(at))),
    Codec(
        "users_module",
        lambda value: isinstance(value, nn.Module),
        lambda module: [Needed(module, architecture(module)), module.state_dict(), module.training],
        _users_module,
    ),
    Codec(
        "net",
        lambda value: type(value) is StepNet,
        lambda net: [{"module": net.module_, "criterion": net.criterion_, "device": net.device}],
        lambda parts: StepNet.revived(**parts),
    ),
    Codec("users_net", lambda value: isinstance(value, NeuralNet), _users_net_fields, _users_net),
]
