"""The classes and functions that a file may name, beside ``table.py``. No other is imported."""

import functools
import inspect
import sys
from typing import Any

import skorch
import torch
from modAL import acquisition, batch, disagreement, multilabel, uncertainty
from sklearn.base import BaseEstimator
from sklearn.utils import all_estimators
from torch import nn

from ofal_sklearn import strategies
from ofal_sklearn.storage.codec import name_of

# The kinds of torch layer that consist of their attributes and weights.
PLAIN_LAYERS = {
    *("activation", "batchnorm", "container", "conv", "dropout", "flatten", "instancenorm"),
    *("linear", "loss", "normalization", "padding", "pooling", "sparse", "upsampling"),
}
# No estimators, but plain holders of some, which may be ours.
SKLEARN_HOLDERS = {"_CalibratedClassifier", "_PassthroughScorer"}


@functools.cache
def named_code() -> dict[str, Any]:
    """Strategies, layers and the settings of a skorch net. Ours go by their public names."""
    found: list[Any] = [
        function
        for module in (acquisition, batch, disagreement, multilabel, uncertainty)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    ]
    for _, cls in inspect.getmembers(nn, inspect.isclass):
        found += [cls] if cls.__module__.removeprefix("torch.nn.modules.") in PLAIN_LAYERS else []
    found += [optimizer for _, optimizer in inspect.getmembers(torch.optim, inspect.isclass)]
    found += [skorch.NeuralNet, skorch.NeuralNetClassifier, skorch.NeuralNetBinaryClassifier]
    found += [skorch.dataset.Dataset, skorch.dataset.ValidSplit, torch.utils.data.DataLoader]
    own = {name: getattr(strategies, name) for name in strategies.__all__}
    return own | {name_of(code): code for code in found}


def name_for(code: Any) -> str | None:
    """The name of ``code`` in :func:`named_code`, if it is there."""
    names = name_of(code), name_of(code).rpartition(".")[2]
    return next((name for name in names if named_code().get(name) is code), None)


def library_class(name: str) -> Any:
    """The class of another library whose objects may be built from their attributes, or None."""
    module, _, class_name = name.rpartition(".")
    if not name.startswith("sklearn."):
        is_plain = name.startswith(("torch.nn.", "skorch.dataset.ValidSplit"))
        return named_code().get(name) if is_plain else None
    if module not in sys.modules:
        all_estimators()  # imports scikit-learn's own choice of modules, not the file's
    cls = getattr(sys.modules.get(module), class_name, None)
    if not inspect.isclass(cls) or name_of(cls) != name:  # a module's imports are not its classes
        return None
    return cls if issubclass(cls, BaseEstimator) or class_name in SKLEARN_HOLDERS else None
