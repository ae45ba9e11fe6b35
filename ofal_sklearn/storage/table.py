"""Each class of ours that a file may hold: its tag, and its state beside its parameters.

Files know only the tags and the stored names, so those never change. Moving or renaming a class
changes an import here, and renaming an attribute turns ``name`` into ``name=new_attribute``.
"""
# ruff: noqa: E501 - one class a line

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

import ofal_sklearn as ofal
from ofal_sklearn import modal
from ofal_sklearn.data.pool import Pool
from ofal_sklearn.encoders import columns, linear_table, pixels, scaling, sparse, table
from ofal_sklearn.models import autoencoder, own_module, own_vae, perturbations, readout, replay
from ofal_sklearn.oracle_free import examples, walker


class Entry(NamedTuple):
    """``state`` has a word for each attribute. Those ``left_out`` are set again by ``finish``."""

    tag: str
    cls: type
    state: str = ""
    left_out: str = ""
    finish: Callable[[Any], None] = lambda _: None

    def split(self, attributes: dict[str, Any]) -> list[dict[str, Any]]:
        """What is listed, by stored name; and the rest, which a base class or the user has set."""
        rest = {n: value for n, value in attributes.items() if n not in self.left_out.split()}
        return [{name: rest.pop(at) for name, at in self._names().items() if at in rest}, rest]

    def join(self, state: dict[str, Any]) -> dict[str, Any]:
        """The attributes for a stored state. A parameter newer than the file has its default."""
        names = self._names()
        return self._defaults() | {names.get(name, name): value for name, value in state.items()}

    def _defaults(self) -> dict[str, Any]:
        is_estimator = issubclass(self.cls, BaseEstimator)
        found = inspect.signature(self.cls).parameters.values() if is_estimator else []
        named = [one for one in found if one.kind is not one.VAR_KEYWORD]
        return {one.name: getattr(self.cls, one.name, one.default) for one in named}

    def _names(self) -> dict[str, str]:
        words = [*self._defaults(), *self.state.split()]
        return {word.split("=")[0]: word.split("=")[-1] for word in words}


_LEARNER = "seed=_seed n_bootstraps=_n_bootstraps predicts_one_class=_predicts_one_class"

# fmt: off
TABLE = [
    Entry("classifier", ofal.OFALClassifier, "classes_ estimator_ history_ seeds_ generated_ transduction_"),
    Entry("augmenter", ofal.OFALAugmenter, "classes_ estimator_ vae_ encoding_ label_source_ seed_"),
    Entry("augmentation", ofal.Augmentation, "X y seed_index is_generated confidence n_steps uncertainty_before uncertainty_after set_aside shortfall"),
    Entry("walks", walker.Walks, "rows n_steps outcome uncertainty_before uncertainty_after latent_paths row_paths"),
    Entry("examples", examples.Examples, "rows labels"),

    Entry("ofal_learner", ofal.OFALActiveLearner, f"{_LEARNER} learning_curve_ knowledge=_knowledge trainer=_trainer"),
    Entry("learner", ofal.ActiveLearner, _LEARNER),
    Entry("committee", ofal.Committee, "classes_ n_classes_ X_training"),
    Entry("committee_regressor", modal.CommitteeRegressor, "X_training"),
    Entry("bayesian_optimizer", modal.BayesianOptimizer, _LEARNER),
    Entry("deep_learner", modal.DeepActiveLearner, f"{_LEARNER} X_training y_training bootstrap_init n_taught=_n_taught"),
    Entry("learning_curve", ofal.LearningCurve, "n_labels scores stop_reason"),
    Entry("pool", Pool, "rows answers"),

    Entry("network", ofal.MCDropoutClassifier, "classes_ net_ encoding_ perturbation_ readout_ replay_ seed_ widest_layer_ n_updates_ n_first_rows_ few_rows_"),
    Entry("readout", readout.Readout, "columns n_outputs ends_in_softmax"),
    Entry("readout_loss", readout.ReadoutLoss, "readout"),
    Entry("replay", replay.Replay, "rows labels"),
    Entry("image_perturbation", perturbations.ImagePerturbation, "affine warp brightness cutout"),
    Entry("table_perturbation", perturbations.TablePerturbation, "swap noise importance"),
    Entry("vae", ofal.VAE, "net_ encoding_ reconstruction_error_ n_steps_"),
    Entry("own_autoencoder", own_vae.OwnAutoencoder, "gives_logits latent_scale latent_shape latent_dim has_variance"),
    Entry("units", own_module.Units, "encoded_shape shape channels_last"),
    Entry("autoencoder", autoencoder.Autoencoder, "shape inner_shape is_image"),
    Entry("negative_elbo", autoencoder.NegativeELBO, "is_image variance"),

    Entry("pixel_encoder", pixels.PixelEncoder, "shape row_shape channels_last low span whole_numbers"),
    Entry("sparse_encoder", sparse.SparseEncoder, "shape n_columns columns axes scale low high non_negative whole_numbers cells_per_row"),
    Entry("table_encoder", table.TableEncoder, "shape names n_columns numeric others guessed scaler whole_numbers codes low high"),
    Entry("linear_table_encoder", linear_table.LinearTableEncoder, "shape names n_columns numeric others guessed scaler whole_numbers codes low high"),
    Entry("column_scaler", scaling.ColumnScaler, "median has_long_tail unit mean scale varies"),
    Entry("category_column", columns.CategoryColumn, "values is_value one_hot width"),
    Entry("text_column", columns.TextColumn, "words axes width"),
    Entry("image_embedder", ofal.ImageEmbedder, "value_range_"),
    Entry("text_embedder", ofal.TextEmbedder, "text_columns_ other_columns_"),

    Entry("labelled_k_fold", ofal.LabelledKFold, "n_splits shuffle random_state unlabelled"),
    Entry("audit", ofal.Audit, "seed classes codes uncertainty order strata allocation asked draws told"),
]
# fmt: on
