"""The building block: new labelled rows from an unlabelled pool."""

import warnings
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.inputs import RowsEstimator
from ofal_sklearn.data.labels import (
    merge_labels,
    read_labels,
    read_partial_labels,
    require_two_classes,
)
from ofal_sklearn.data.rows import Rows, count, in_container_of, sample_rows, take
from ofal_sklearn.data.transaction import all_or_nothing
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.models.any_estimator import (
    check_classifier,
    classes_of,
    fit_seeded,
    is_fitted,
    seeded_clone,
    unfrozen,
)
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.own_vae import is_torch_vae
from ofal_sklearn.models.pretrained import adopted, as_estimator
from ofal_sklearn.models.vae import VAE
from ofal_sklearn.oracle_free.augmentation import Augmentation, grow
from ofal_sklearn.oracle_free.seeds import find_seeds
from ofal_sklearn.oracle_free.walk import WalkSettings
from ofal_sklearn.oracle_free.walker import Walker, Walks
from ofal_sklearn.runtime import draw_seed
from ofal_sklearn.threads import one_blas_thread

CLUSTERED_ROWS = 5_000
# What "auto" stands for here. The rounds of OFALClassifier have values of their own.
USUAL = {
    "n_per_class": 20,
    "step_size": 0.3,
    "max_steps": 20,
    "keep_unfinished": False,
    "max_tries": 10,
}


class OFALAugmenter(RowsEstimator):
    """Take rows that a model is sure of, walk them to where it is not, and return both.

    Labels come from a fitted ``estimator``; else from one trained on the labelled rows of ``y``.
    With neither, the latent space is clustered, with a warning, and the labels are named
    ``"cluster_0"``, ``"cluster_1"`` and so on. Fitted models are used as they are and never
    changed; unfitted ones are cloned and fitted.

    It adds rows, so it cannot be a step of a ``Pipeline``. Use :class:`OFALClassifier` there.
    As its ``augmenter``, a setting that is left at "auto" gets the value tuned for the rounds.

    Parameters
    ----------
    vae : VAE, torch.nn.Module, None or False
        None is a default :class:`VAE`. False walks the rows themselves (the paper's figure 4e). A
        module with ``encode`` and ``decode``, trained or not, stands for ``VAE(module=vae)``.
    estimator : classifier with ``predict_proba``, or torch.nn.Module, optional
        None is a default :class:`MCDropoutClassifier`. A trained module sees rows in the scale that
        you pass them in. Other models have no gradient that the walk can use, so it probes them
        along random directions.
    confidence : float or "auto", default="auto"
        "auto" draws seeds from the most confident third of each class, and from the next surest
        rows if those run out. A number is a threshold on the mean of the draws.
    stop_margin : float, default=0.4
        A walk stops when the seed's label leads the next class by less than this.
    alpha : float, default=1.0
        The weight of the distance from the start, against the uncertainty.
    n_per_class : int or "auto", default="auto"
        Seeds for each class; "auto" is 20. Twice as many rows come back.
    step_size : float or "auto", default="auto"
        The length of a step; "auto" is 0.3. One that crosses the boundary is halved, up to three
        times.
    max_steps : int or "auto", default="auto"
        "auto" is 20.
    distance : {"mse", "euclidean"} or callable, default="mse"
        A callable maps two tensors of latents, ``(z, z0)``, to one distance a row.
    decoding : {"residual", "plain"}, default="residual"
        Plain gives ``Dec(z)``, as in the paper. Residual gives ``x + Dec(z) - Dec(z0)``, which
        keeps the seed's detail.
    log_uncertainty : bool, default=True
        Climb the logarithm of the uncertainty. Around a very confident row the uncertainty itself
        is so flat that the distance term pulls the walk straight back.
    keep_unfinished : bool or "auto", default="auto"
        Also return walks that did not reach the stop margin; "auto" does not.
    max_tries : int or "auto", default="auto"
        Seeds tried for each place before its class is reported short; "auto" is 10.
    n_passes : int, optional
        Dropout passes at each step. By default the estimator's own number.
    n_clusters : int, default=10
        Used only with neither ``estimator`` nor ``y``.
    unlabelled : default=-1
        Marks a row of ``y`` without a label. None and NaN always do.
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show progress bars while default models train.

    Attributes
    ----------
    estimator_ : fitted classifier
    vae_ : VAE or None
    classes_ : ndarray
    label_source_ : {"estimator", "y", "clusters"}
    """

    vae_: VAE | None

    def __init__(
        self,
        vae: Any = None,
        estimator: Any = None,
        confidence: float | str = "auto",
        stop_margin: float = 0.4,
        alpha: float = 1.0,
        n_per_class: int | str = "auto",
        *,
        step_size: float | str = "auto",
        max_steps: int | str = "auto",
        distance: Any = "mse",
        decoding: str = "residual",
        log_uncertainty: bool = True,
        keep_unfinished: bool | str = "auto",
        max_tries: int | str = "auto",
        n_passes: int | None = None,
        n_clusters: int = 10,
        unlabelled: Any = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.vae = vae
        self.estimator = estimator
        self.confidence = confidence
        self.stop_margin = stop_margin
        self.alpha = alpha
        self.n_per_class = n_per_class
        self.step_size = step_size
        self.max_steps = max_steps
        self.distance = distance
        self.decoding = decoding
        self.log_uncertainty = log_uncertainty
        self.keep_unfinished = keep_unfinished
        self.max_tries = max_tries
        self.n_passes = n_passes
        self.n_clusters = n_clusters
        self.unlabelled = unlabelled
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> "OFALAugmenter":
        """Fit whichever of the classifier and the VAE is not fitted yet."""
        self.check_settings()
        rows = self._read(X, reset=True)
        seed = draw_seed(self.random_state)
        if self.estimator is None and y is None:
            self.label_source_ = "clusters"
            self.estimator_ = self._learn_clusters(rows, seed)
        else:
            self.estimator_, self.label_source_ = self._classifier(rows, y, seed)
            self._prepare(self.estimator_, rows, seed)
        self.classes_ = classes_of(self.estimator_, take(rows, slice(1)))
        return self

    def transform(self, X: Any) -> Augmentation:
        """Choose seeds among the rows of ``X`` and walk them."""
        return self._augment(X, None)

    @all_or_nothing
    def fit_transform(self, X: Any, y: Any = None) -> Augmentation:
        """Fit, then augment from the unlabelled rows.

        If every row has a label, any row whose label the model shares may be a seed.
        """
        return self.fit(X, y)._augment(X, y)

    def walk(self, X: Any, y: Any = None, return_paths: bool = False) -> Walks:
        """Walk every row of ``X`` away from its label: ``y``, or else the model's prediction."""
        check_is_fitted(self)
        rows = take(self._read(X), slice(None))
        labels = self.estimator_.predict(rows) if y is None else read_labels(y, count(rows))
        codes = pd.Index(self.classes_).get_indexer(labels)
        if (codes < 0).any():
            raise ValueError(
                f"y holds {labels[codes < 0].tolist()[0]!r}, which the model does not know. "
                f"Pass labels among {self.classes_.tolist()}."
            )
        rng = np.random.default_rng(self.seed_)
        walks = self._walker(rows).walk(rows, codes, rng, return_paths)
        return replace(walks, rows=in_container_of(X, walks.rows))

    def select(self, X: Any) -> Augmentation:
        """Choose seeds among the rows of ``X`` as :meth:`transform` does, and walk none."""
        return self._augment(X, None, walks=False)

    def _prepare(self, estimator: Any, rows: Rows, seed: int) -> None:
        """Get the space of the walk ready: fit the VAE on ``rows``, unless it is fitted."""
        self.seed_ = seed
        network = unfrozen(estimator)
        is_ours = isinstance(network, MCDropoutClassifier)
        vae = self._vae()
        if vae is not None and is_fitted(vae):
            self.vae_ = vae
            if not (is_ours and self.vae_.encoding_ is network.encoding_):
                vae.check_fits(rows)
            self.encoding_ = vae.encoding_
            return
        self.encoding_ = network.encoding_ if is_ours else fit_encoder(rows)
        self.vae_ = None
        if vae is not None:
            vae = seeded_clone(vae, seed)
            if vae.device == "auto" and estimator is not None:
                # Next to the classifier, which the walk consults at every step.
                vae.device = network.net_.device if is_ours else "cpu"
            self.vae_ = vae.fit_with(self.encoding_, rows)
            self.encoding_ = self.vae_.encoding_

    def _vae(self) -> VAE | None:
        vae = unfrozen(self.vae)
        if vae is None or is_torch_vae(vae):
            return VAE(module=vae, verbose=self.verbose)
        if vae is not False and not isinstance(vae, VAE):
            raise ValueError(
                f"vae={vae!r} is not valid. Pass a VAE, a torch.nn.Module with the methods encode "
                "and decode, None or False."
            )
        return vae or None

    def _walker(self, rows: Rows) -> Walker:
        example, settings = take(rows, slice(1)), self._walk_settings()
        return Walker(self.estimator_, self.vae_, self.encoding_, settings, example, self.n_passes)

    def check_settings(self) -> None:
        """Refuse a wrong setting before any training."""
        self._walk_settings()
        check_range("confidence", self.confidence, 0, 1, auto=True)
        check_count("n_per_class", self.n_per_class, auto=True)
        check_count("max_tries", self.max_tries, auto=True)
        check_count("n_clusters", self.n_clusters)
        if self.n_passes is not None:
            check_count("n_passes", self.n_passes)
        self._vae()

    def _augment(self, X: Any, y: Any, walks: bool = True) -> Augmentation:
        check_is_fitted(self)
        self.check_settings()
        rows = self._read(X)
        rng = np.random.default_rng(self.seed_)
        free, user_labels = np.arange(count(rows)), None
        if y is not None:
            is_labelled, labels = read_partial_labels(y, count(rows), self.unlabelled)
            free, user_labels = (free, labels) if is_labelled.all() else (free[~is_labelled], None)
        places = np.full(len(self.classes_), self._setting("n_per_class"))
        max_tries = self._setting("max_tries")
        seeds = find_seeds(self.estimator_, rows, free, self.confidence, places * max_tries, rng)
        if user_labels is not None:
            merge_labels(self.classes_, user_labels, "y, beside the model's classes,")
            seeds = seeds[self.classes_[seeds.codes] == user_labels[seeds.positions]]
        walker, keeps = self._walker(rows) if walks else None, self._setting("keep_unfinished")
        result = grow(walker, rows, seeds, self.classes_, places, max_tries, keeps, rng)
        return replace(result, X=in_container_of(X, result.X))

    def _classifier(self, rows: Rows, y: Any, seed: int) -> tuple[Any, str]:
        estimator = as_estimator(self.estimator)
        if estimator is None:
            estimator = MCDropoutClassifier(verbose=self.verbose)
        check_classifier(estimator)
        if is_fitted(estimator):
            return estimator, "estimator"
        estimator, labelled, labels = seeded_clone(estimator, seed), None, None
        if y is not None:
            is_labelled, labels = read_partial_labels(y, count(rows), self.unlabelled)
            labelled = take(rows, np.flatnonzero(is_labelled))
        estimator = adopted(estimator, rows, labelled, labels)
        if is_fitted(estimator):
            return estimator, "estimator"
        if labels is None:
            raise ValueError(
                f"estimator={type(estimator).__name__} is not fitted, and y is None. Fit it first, "
                f"or pass y, with {self.unlabelled!r} where a row has no label."
            )
        require_two_classes(labels, is_labelled, self.unlabelled)
        if not isinstance(estimator, MCDropoutClassifier):
            return fit_seeded(estimator, labelled, labels, seed), "y"
        estimator.start(rows, np.unique(labels))  # the pool, too, shows what the columns hold
        return estimator.partial_fit(labelled, labels), "y"

    def _learn_clusters(self, rows: Rows, seed: int) -> MCDropoutClassifier:
        if count(rows) < self.n_clusters:
            raise ValueError(
                f"X has {count(rows)} sample(s), fewer than n_clusters={self.n_clusters}. "
                "Pass more rows, fewer clusters, labels in y, or a fitted estimator."
            )
        warnings.warn(
            "OFALAugmenter has neither an estimator nor y, so its labels are clusters of the "
            "latent space ('cluster_0', ...), not real classes.",
            UserWarning,
            stacklevel=4,
        )
        self._prepare(None, rows, seed)
        sample = sample_rows(rows, CLUSTERED_ROWS, np.random.default_rng(seed))
        points = (
            self.vae_.transform(sample) if self.vae_ else self.encoding_.encode(sample).flatten(1)
        )
        kmeans = KMeans(self.n_clusters, n_init=3, random_state=seed)
        with one_blas_thread():
            clusters = kmeans.fit_predict(np.asarray(points))
        names = np.char.add("cluster_", clusters.astype(str))
        classifier = MCDropoutClassifier(random_state=seed, verbose=self.verbose)
        classifier.start(sample, np.unique(names), self.encoding_)
        return classifier.partial_fit(sample, names)

    def _walk_settings(self) -> WalkSettings:
        return WalkSettings(**{f.name: self._setting(f.name) for f in fields(WalkSettings)})

    def _setting(self, name: str) -> Any:
        value = getattr(self, name)
        return USUAL[name] if name in USUAL and value == "auto" else value

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags
