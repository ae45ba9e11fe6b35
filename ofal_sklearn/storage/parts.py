"""The compiled inner parts of scikit-learn's models, which skops stores."""

import inspect
import io
from typing import Any

from ofal_sklearn.storage.archive import open_zip
from ofal_sklearn.storage.codec import name_of

MEMBER = "parts.skops"
# Beyond those that skops trusts by itself.
_SKLEARN_PARTS = """
    _loss._loss.CyHalfBinomialLoss _loss._loss.CyHalfMultinomialLoss tree._tree.Tree
    calibration._CalibratedClassifier calibration._SigmoidCalibration utils._bunch.Bunch
    ensemble._hist_gradient_boosting.predictor.TreePredictor metrics._scorer._Scorer
    metrics._dist_metrics.EuclideanDistance64 metrics._dist_metrics.ManhattanDistance64
    model_selection._split.KFold model_selection._split.StratifiedKFold
    neighbors._ball_tree.BallTree neural_network._stochastic_optimizers.AdamOptimizer
    neighbors._kd_tree.KDTree neural_network._stochastic_optimizers.SGDOptimizer
"""


def dump_parts(parts: list[Any]) -> dict[str, bytes]:
    """The archive's member for ``parts``, if there are any and they can be loaded again."""
    if not parts:
        return {}
    import skops.io

    members = {MEMBER: skops.io.dumps(parts)}
    try:
        load_parts(members)
    except Exception as error:
        problem = f"A part of the model could not be loaded without running code ({error})"
        raise ValueError(f"{problem}. Take it out, or use pickle.") from error
    return members


def load_parts(members: dict[str, bytes]) -> list[Any]:
    """Undo :func:`dump_parts`. Only inner parts and public scoring functions are let through."""
    import skops.io
    from sklearn import feature_selection, metrics

    trusted = ["numpy.dtype", "builtins.int", "builtins.float", "builtins.object"]
    trusted += [f"sklearn.{name}" for name in _SKLEARN_PARTS.split()]
    for module in (feature_selection, metrics):
        trusted += [name_of(score) for _, score in inspect.getmembers(module, inspect.isfunction)]
    open_zip(io.BytesIO(members[MEMBER])).close()
    return skops.io.loads(members[MEMBER], trusted=trusted)
