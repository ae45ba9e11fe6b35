"""Refusing to train inside a scikit-learn wrapper that has taken the unlabelled marker for a class.

CalibratedClassifierCV, VotingClassifier, BaggingClassifier and their kin list the classes of ``y``
themselves. They then predict the marker, or shift every column of probabilities by one, and raise
nothing. Some recode ``y`` before they pass it on, so the call stack is the only place that tells.
"""

import traceback
from typing import Any

import numpy as np


def refuse_wrapper_of_marker(markers: list[Any]) -> None:
    """Raise if a scikit-learn estimator among the callers has one of ``markers`` as a class."""
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("sklearn."):
            continue
        wrapper = frame.f_locals.get("self")
        name, classes = type(wrapper).__name__, getattr(wrapper, "__dict__", {}).get("classes_")
        if module == "sklearn.calibration" and wrapper is None:  # a fold, perhaps in a worker
            name, classes = "CalibratedClassifierCV", frame.f_locals.get("classes")
        if isinstance(classes, np.ndarray) and any(one in markers for one in classes.tolist()):
            raise ValueError(
                f"{name} takes the unlabelled marker {markers[0]!r} for a class, and would predict "
                "wrongly. Fit the model by itself, wrap it in sklearn.frozen.FrozenEstimator, and "
                f"give {name} labelled rows only. If {markers[0]!r} is a class, pass "
                "unlabelled=None."
            )
