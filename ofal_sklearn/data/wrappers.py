"""Refusing to train inside a scikit-learn wrapper that has taken the unlabelled marker for a class.

CalibratedClassifierCV, VotingClassifier, BaggingClassifier and their kin list the classes of ``y``
themselves. They then predict the marker, or shift every column of probabilities by one, and raise
nothing. Most recode ``y``, so that ``fit`` gets the very arguments of a fully labelled job, and
only its callers can tell. They are asked when the model is cloned: every wrapper clones it after
listing the classes, and in a process that has the list, whatever its ``n_jobs``.
"""

import traceback
from typing import Any

import numpy as np

from ofal_sklearn.data.labels import spellings_of


def refuse_wrapper_of_marker(unlabelled: Any) -> None:
    """Raise if a scikit-learn estimator among the callers has ``unlabelled`` as a class."""
    markers = spellings_of(unlabelled)
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__", "")
        # A wrapper that is being cloned itself is not fitting, and its classes are of the past.
        if not module.startswith("sklearn.") or module == "sklearn.base":
            continue
        wrapper = frame.f_locals.get("self")
        name, classes = type(wrapper).__name__, getattr(wrapper, "__dict__", {}).get("classes_")
        if module == "sklearn.multiclass" and wrapper is None:  # a pair of classes, in any process
            name, classes = "OneVsRestClassifier or its like", frame.f_locals.get("classes")
        if isinstance(classes, np.ndarray | list) and any(
            np.isscalar(one) and one in markers for one in classes
        ):
            raise ValueError(
                f"{name} takes the unlabelled marker {unlabelled!r} for a class, and would predict "
                "wrongly. Fit the model by itself, wrap it in sklearn.frozen.FrozenEstimator, and "
                f"give the wrapper labelled rows only. If {unlabelled!r} is a class, pass "
                "unlabelled=None."
            )
