"""Every class and function that a file may name. Nothing else is imported or called for it."""

import functools
import importlib
import inspect
import sys
from typing import Any

import skorch
import torch
from modAL import batch, disagreement, multilabel, uncertainty
from sklearn.base import BaseEstimator
from sklearn.utils import all_estimators
from torch import nn

from ofal_sklearn.active import strategies

# The packages whose classes are plain state: they touch no file when they are made or dropped.
OWN_STATE = (
    "ofal_sklearn.active.",
    "ofal_sklearn.encoders.",
    "ofal_sklearn.files.dataset.",
    "ofal_sklearn.data.pool.",
    "ofal_sklearn.pages.report_facts.",
    "ofal_sklearn.evaluation.splits.",
    "ofal_sklearn.models.",
    "ofal_sklearn.oracle_free.",
    "ofal_sklearn.project.",
)
# The kinds of torch layer that consist of their attributes and weights.
PLAIN_LAYERS = {
    *("activation", "batchnorm", "container", "conv", "dropout", "flatten", "instancenorm"),
    *("linear", "loss", "normalization", "padding", "pooling", "sparse", "upsampling"),
}
# Inner parts of scikit-learn's models, beyond those that skops trusts by itself.
SKLEARN_PARTS = (
    "sklearn._loss._loss.CyHalfBinomialLoss",
    "sklearn._loss._loss.CyHalfMultinomialLoss",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "numpy.dtype",
)


def name_of(code: Any) -> str:
    """The full name of a class or function, or else of the object's class."""
    code = code if hasattr(code, "__qualname__") else type(code)
    return f"{getattr(code, '__module__', '')}.{code.__qualname__}"


@functools.cache
def named_code() -> dict[str, Any]:
    """The strategies, layers and settings of a skorch net that are stored as their name."""
    functions = [
        function
        for module in (strategies, batch, disagreement, multilabel, uncertainty)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    ]
    layers = [
        layer
        for _, layer in inspect.getmembers(nn, inspect.isclass)
        if issubclass(layer, nn.Module) and layer.__module__.rpartition(".")[2] in PLAIN_LAYERS
    ]
    optimizers = [optimizer for _, optimizer in inspect.getmembers(torch.optim, inspect.isclass)]
    nets = [skorch.NeuralNet, skorch.NeuralNetClassifier, skorch.NeuralNetBinaryClassifier]
    feeds = [skorch.dataset.Dataset, skorch.dataset.ValidSplit, torch.utils.data.DataLoader]
    return {name_of(code): code for code in [*functions, *layers, *optimizers, *nets, *feeds]}


def has_name(code: Any) -> bool:
    """Whether ``code`` is in :func:`named_code`."""
    return named_code().get(name_of(code)) is code


def state_class(name: str) -> type | None:
    """The class called ``name``, if its objects may be rebuilt from their attributes."""
    module_name, _, class_name = name.rpartition(".")
    if name in named_code():
        found = named_code()[name]
        is_state = found is skorch.dataset.ValidSplit or name.startswith("torch.nn.")
        return found if is_state else None
    if name.startswith(OWN_STATE):
        found = vars(importlib.import_module(module_name)).get(class_name)
    elif name.startswith("sklearn."):
        if module_name not in sys.modules:
            all_estimators()  # imports scikit-learn's own choice of modules, not the file's
        found = getattr(sys.modules.get(module_name), class_name, None)
        found = found if inspect.isclass(found) and issubclass(found, BaseEstimator) else None
    else:
        return None
    # A module's imports are not its classes.
    return found if inspect.isclass(found) and name_of(found) == name else None


def is_state(value: Any) -> bool:
    """Whether ``value`` is of a :func:`state_class`."""
    name = name_of(type(value))
    return "<locals>" not in name and state_class(name) is type(value)


@functools.cache
def trusted_parts() -> list[str]:
    """What skops may load: inner parts of models, and the public scoring functions."""
    from sklearn import feature_selection, metrics

    scores = [
        name_of(function)
        for module in (feature_selection, metrics)
        for _, function in inspect.getmembers(module, inspect.isfunction)
    ]
    return [*SKLEARN_PARTS, *scores, "builtins.int", "builtins.float", "builtins.object"]
