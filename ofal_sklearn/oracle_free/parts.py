"""From the parameters of OFALClassifier or OFALActiveLearner to the rounds that they run."""

from typing import Any

from sklearn.frozen import FrozenEstimator

from ofal_sklearn.models.any_estimator import check_classifier, is_fitted, seeded_clone, unfrozen
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.copying import clone, deep_copy
from ofal_sklearn.models.pretrained import as_estimator
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter


def own_estimator(template: Any, seed: int, **overrides: Any) -> Any:
    """A copy to train: of the fitted model in a ``FrozenEstimator``, otherwise unfitted.

    ``overrides`` are set on our own network, unless they are "auto".
    """
    template = as_estimator(template)
    if isinstance(template, FrozenEstimator):
        estimator = deep_copy(unfrozen(template))
    else:
        estimator = seeded_clone(MCDropoutClassifier() if template is None else template, seed)
    check_classifier(estimator)
    changes = {name: value for name, value in overrides.items() if value != "auto"}
    if changes and isinstance(estimator, MCDropoutClassifier):
        estimator.set_params(**changes)
        if is_fitted(estimator):
            estimator.follow_settings()
    return estimator


def own_augmenter(template: Any) -> OFALAugmenter | None:
    """An unfitted copy that keeps a fitted VAE, which ``clone`` would drop."""
    if template is None:
        return None
    if not isinstance(template, OFALAugmenter):
        raise ValueError(f"augmenter={template!r} is not valid. Pass an OFALAugmenter or None.")
    template.check_settings()
    augmenter = clone(template).set_params(estimator=None)
    return (
        augmenter.set_params(vae=template.vae)
        if template.vae and is_fitted(template.vae)
        else augmenter
    )
