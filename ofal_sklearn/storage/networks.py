"""How tensors, torch modules and skorch nets are stored, whatever device they were on."""

import copy
from collections.abc import Hashable
from typing import Any

import torch
from skorch import NeuralNet
from skorch.history import History
from torch import Tensor, nn

from ofal_sklearn.models.training import StepNet
from ofal_sklearn.runtime import is_usable, seeded
from ofal_sklearn.storage.allowed import is_state, name_of, state_class
from ofal_sklearn.storage.graph import Codec, Node, Packer, Unpacker

# The rest of what nn.Module itself keeps is hooks, and differs between releases of torch.
_MODULE_STATE = {"training", "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"}
_HOOKS = set(vars(nn.Module())) - _MODULE_STATE
_TRAINED_PARTS = ("module_", "criterion_", "optimizer_")


class SuppliedCodeError(ValueError):
    """What was passed to ``load`` is not what was saved."""


def share_module_argument(owner: Any, packer: Packer) -> None:
    """Let one argument of ``load`` supply both a function that makes a module, and what it made."""
    attributes = getattr(owner, "__dict__", {})
    factory, made = attributes.get("module"), getattr(attributes.get("net_"), "module_", None)
    if made is not None and callable(factory) and not isinstance(factory, nn.Module):
        argument = packer.argument_for(id(factory), factory, "module")
        packer.arguments.setdefault(_architecture(made), argument)


def _here(device: Any) -> Any:
    return device if device is None or is_usable(device) else "cpu"


def _pack_tensor(tensor: Tensor, packer: Packer) -> Node:
    key = str(len(packer.contents.tensors))
    packer.contents.tensors[key] = tensor.detach().to(
        "cpu", copy=True, memory_format=torch.contiguous_format
    )
    return {
        "key": key,
        "device": str(tensor.device),
        # The layout of its weights decides how a convolution is computed, and so how it rounds.
        "channels_last": tensor.ndim == 4 and tensor.stride(1) == 1,
        "is_parameter": isinstance(tensor, nn.Parameter),
        "requires_grad": tensor.requires_grad,
    }


def _unpack_tensor(node: Node, unpacker: Unpacker) -> Tensor:
    layout = torch.channels_last if node["channels_last"] else torch.contiguous_format
    stored = unpacker.contents.tensors[node["key"]]
    tensor = stored.to(_here(node["device"]), copy=True, memory_format=layout)
    return nn.Parameter(tensor, node["requires_grad"]) if node["is_parameter"] else tensor


def _is_plain_module(value: Any) -> bool:
    return isinstance(value, nn.Module) and all(
        is_state(layer) and not any(vars(layer).get(hooks) for hooks in _HOOKS)
        for layer in value.modules()
    )


def _pack_layer(layer: nn.Module, packer: Packer) -> Node:
    attributes = {name: value for name, value in vars(layer).items() if name not in _HOOKS}
    return {"class": name_of(type(layer)), "attributes": packer.pack_attributes(attributes)}


def _unpack_layer(node: Node, unpacker: Unpacker) -> nn.Module:
    cls, attributes = state_class(node["class"]), unpacker.unpack_attributes(node["attributes"])
    if cls is None or not issubclass(cls, nn.Module):
        raise ValueError(f"it names the layer {node['class']!r}, which is not allowed")
    if any(name in _HOOKS or hasattr(nn.Module, name) for name in attributes):
        raise ValueError(f"it replaces a method of {node['class']}")
    layer = object.__new__(cls)
    nn.Module.__init__(layer)
    vars(layer).update(attributes)
    return layer


def _architecture(module: nn.Module) -> Hashable:
    return type(module), repr(module), *(weights.shape for weights in module.parameters())


def _pack_users_module(module: nn.Module, packer: Packer) -> Node:
    return {
        "argument": packer.argument_for(_architecture(module), module),
        "weights": packer.pack(module.state_dict()),
        "training": module.training,
    }


def _unpack_users_module(node: Node, unpacker: Unpacker) -> nn.Module:
    supplied = unpacker.supplied[node["argument"]]
    with seeded(0):  # new layers draw their weights from the caller's generator
        module = copy.deepcopy(supplied) if isinstance(supplied, nn.Module) else supplied()
    weights = unpacker.unpack(node["weights"])
    floats = [one for one in weights.values() if torch.is_tensor(one) and one.is_floating_point()]
    if floats:
        module.to(floats[0].device, floats[0].dtype)
    _set_weights(module, weights, node["argument"])
    return module.train(node["training"])


def _set_weights(target: Any, weights: Any, argument: str) -> None:
    try:
        target.load_state_dict(weights)
    except RuntimeError as error:
        raise SuppliedCodeError(
            f"{argument} does not take the saved weights. Pass the architecture that was saved. "
            + " ".join(str(error).split())
        ) from error


def _pack_own_net(net: StepNet, packer: Packer) -> Node:
    parts = {"module": net.module_, "criterion": net.criterion_, "device": str(net.device)}
    return packer.pack_attributes(parts)


def _unpack_own_net(node: Node, unpacker: Unpacker) -> StepNet:
    module, criterion = unpacker.unpack(node["module"]), unpacker.unpack(node["criterion"])
    return StepNet.revived(module, criterion, node["device"])


def _pack_users_net(net: NeuralNet, packer: Packer) -> Node:
    settings = {name: value for name, value in vars(net).items() if name == name.strip("_")}
    node = {}
    if isinstance(callbacks := settings.get("callbacks"), list) and callbacks:
        key = ("callbacks", *map(name_of, settings.pop("callbacks")))
        node["callbacks"] = packer.argument_for(key, callbacks, "callbacks")
    node["class"] = packer.pack(type(net))
    trained = {}
    if net.initialized_:
        trained = {name: getattr(net, name).state_dict() for name in _TRAINED_PARTS}
        trained["history"] = net.history.to_list()
        trained["classes"] = getattr(net, "classes_inferred_", None)
    return node | {"settings": packer.pack_attributes(settings), "trained": packer.pack(trained)}


def _unpack_users_net(node: Node, unpacker: Unpacker) -> NeuralNet:
    cls, settings = unpacker.unpack(node["class"]), unpacker.unpack_attributes(node["settings"])
    settings["device"] = _here(settings["device"])
    if "callbacks" in node:
        settings["callbacks"] = unpacker.supplied[node["callbacks"]]
    if any(settings["module"] is code for code in unpacker.supplied.values()):
        settings["module"] = copy.deepcopy(settings["module"])  # skorch trains it in place
    cls = type(cls) if isinstance(cls, NeuralNet) else cls
    if not issubclass(cls, NeuralNet):
        raise ValueError(f"it names {name_of(cls)} as a skorch net")
    net = cls(**settings)
    if trained := unpacker.unpack(node["trained"]):
        with seeded(0):
            net.initialize()
        for name in _TRAINED_PARTS:
            _set_weights(getattr(net, name), trained[name], name.rstrip("_"))
        net.history = History(trained["history"])
        if trained["classes"] is not None:
            net.classes_inferred_ = trained["classes"]
    return net


NETWORK_CODECS = [
    Codec("tensor", torch.is_tensor, _pack_tensor, _unpack_tensor),
    Codec(
        "tensor_shape",
        lambda value: isinstance(value, torch.Size),
        lambda shape, _: {"sizes": list(shape)},
        lambda node, _: torch.Size(node["sizes"]),
    ),
    Codec(
        "device",
        lambda value: isinstance(value, torch.device),
        lambda device, _: {"text": str(device)},
        lambda node, _: torch.device(_here(node["text"])),
    ),
    Codec("layer", _is_plain_module, _pack_layer, _unpack_layer),
    Codec(
        "users_module",
        lambda value: isinstance(value, nn.Module),
        _pack_users_module,
        _unpack_users_module,
    ),
    Codec("net", lambda value: type(value) is StepNet, _pack_own_net, _unpack_own_net),
    Codec(
        "users_net", lambda value: isinstance(value, NeuralNet), _pack_users_net, _unpack_users_net
    ),
]
