"""The classes and functions that a file may name, beside ``table.py``. No other is imported."""

import functools
import inspect
import sys
from types import ModuleType
from typing import Any

import skorch
import torch
from modAL import acquisition, batch, disagreement, multilabel
from sklearn import feature_selection, metrics
from sklearn.base import BaseEstimator
from sklearn.gaussian_process.kernels import Kernel
from sklearn.utils import all_estimators

from ofal_sklearn import modal, strategies
from ofal_sklearn.storage.values import name_of

# The kinds of torch layer that consist of their attributes and weights.
_LAYERS = """activation batchnorm container conv dropout flatten instancenorm linear loss
    normalization padding pooling sparse upsampling"""
# Inner parts of scikit-learn's models that skops may load, beyond those that it trusts by itself.
_PARTS = """_loss._loss.CyHalfBinomialLoss _loss._loss.CyHalfMultinomialLoss tree._tree.Tree
    calibration._CalibratedClassifier calibration._SigmoidCalibration utils._bunch.Bunch
    ensemble._hist_gradient_boosting.predictor.TreePredictor metrics._scorer._Scorer
    metrics._dist_metrics.EuclideanDistance64 metrics._dist_metrics.ManhattanDistance64
    model_selection._split.KFold model_selection._split.StratifiedKFold
    neighbors._ball_tree.BallTree neural_network._stochastic_optimizers.AdamOptimizer
    neighbors._kd_tree.KDTree neural_network._stochastic_optimizers.SGDOptimizer
    _loss.link.Interval _loss.link.LogitLink _loss.link.MultinomialLogit
    _loss.loss.HalfBinomialLoss _loss.loss.HalfMultinomialLoss
    utils._metadata_requests.MetadataRequest utils._metadata_requests.MethodMetadataRequest"""


@functools.cache
def named_code() -> dict[str, Any]:
    """Strategies, layers and the settings of a skorch net. Ours go by their public names."""
    layers = tuple(f"torch.nn.modules.{kind}." for kind in _LAYERS.split())
    found = [*_members(torch.nn, layers), *_members(torch.optim, "torch.optim.")]
    of_modal = (modal, acquisition, batch, disagreement, multilabel)
    found += [one for part in of_modal for one in _members(part, "modAL.")]
    found += [skorch.NeuralNet, skorch.NeuralNetClassifier, skorch.NeuralNetBinaryClassifier]
    found += [skorch.dataset.Dataset, skorch.dataset.ValidSplit, torch.utils.data.DataLoader]
    own = [one for part in (modal, strategies) for one in _members(part, "ofal_sklearn.")]
    names = {one.__name__: one for one in own if inspect.isfunction(one)}
    return names | {name_of(one): one for one in found}


@functools.cache
def trusted_parts() -> list[str]:
    """What skops may load: inner parts of models, and the public scoring functions."""
    scores = [one for part in (feature_selection, metrics) for one in _members(part, "sklearn.")]
    trusted = ["numpy.dtype", "builtins.int", "builtins.float", "builtins.object"]
    trusted += ["_loss.CyHalfBinomialLoss", "_loss.CyHalfMultinomialLoss"]
    trusted += [name_of(one) for one in scores if inspect.isfunction(one)]
    return trusted + [f"sklearn.{name}" for name in _PARTS.split()]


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
    holds_estimators = class_name in ("_CalibratedClassifier", "_PassthroughScorer")
    return cls if holds_estimators or issubclass(cls, BaseEstimator | Kernel) else None


def _members(module: ModuleType, origin: str | tuple[str, ...]) -> list[Any]:
    found = inspect.getmembers(module, lambda one: inspect.isclass(one) or inspect.isfunction(one))
    public = [one for name, one in found if name == one.__qualname__ and name[0] != "_"]
    return [one for one in public if name_of(one).startswith(origin)]
