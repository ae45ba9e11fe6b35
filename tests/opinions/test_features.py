import gc
import weakref

import numpy as np

from ofal_sklearn.opinions.features import Components, FeatureSpace


def test_features_are_freed_without_a_garbage_collection():
    X = np.random.default_rng(0).normal(size=(30, 5)).astype(np.float32)
    families = {"first": Components(n_components=3), "second": Components("first", 2)}
    space = FeatureSpace.fitted(families, X, True, {"second"})
    chunk = X.copy()
    is_alive = weakref.ref(chunk)
    gc.disable()
    try:
        assert space.transform(chunk, ["second"])["second"].shape == (30, 2)
        del chunk
        assert is_alive() is None
    finally:
        gc.enable()
