"""Each class of ours that a file may hold: its tag, and its state beside its parameters.

Files know only the tags and the stored names, so those never change. Moving or renaming a class
changes an import here, and renaming an attribute turns ``name`` into ``name=new_attribute``.
"""
# ruff: noqa: E501, I001 - one class a line
# fmt: off

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

import ofal_sklearn as ofal
from ofal_sklearn.encoders import image_embedder, text_embedder
from ofal_sklearn import modal
from ofal_sklearn.active import learner_data, progress
from ofal_sklearn.data import pool
from ofal_sklearn.encoders import columns, image_features, linear_table, ngrams, pixels, scaling, sparse, table, text
from ofal_sklearn.models import autoencoder, own_module, own_vae, perturbations, readout, replay
from ofal_sklearn.opinions import blend, features, graph, kernel, linear, mixture, naive_bayes, relevance, trees
from ofal_sklearn.oracle_free import examples, predictor, record, settings, state, walker


class Entry(NamedTuple):
    """``state`` has a word for each attribute. Those ``left_out`` are set again by ``finish``.

    "*" is all public attributes, for the small models whose fields and fitted names are the API.
    """

    tag: str
    cls: type
    state: str = ""
    left_out: str = ""
    finish: Callable[[Any], None] = lambda _: None

    def split(self, attributes: dict[str, Any]) -> list[dict[str, Any]]:
        """What is listed, by stored name; and the rest, which a base class or the user has set."""
        rest = {n: value for n, value in attributes.items() if n not in self.left_out.split()}
        names = self._names() | {n: n for n in rest if self.state == "*" and n[0] != "_"}
        return [{name: rest.pop(at) for name, at in names.items() if at in rest}, rest]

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


def _gather_labels(learner: Any) -> None:
    known = learner._given.labelled()
    learner.X_training, learner.y_training = (known.rows, known.labels) if known else (None, None)


_TABLE = "shape names n_columns numeric embedded is_normalised others guessed scaler whole_numbers codes low high"
_LEARNER = "seed=_seed n_bootstraps=_n_bootstraps predicts_one_class=_predicts_one_class"

TABLE = [
    Entry("classifier", ofal.OFALClassifier, "classes_ predictor_ estimator_ opinions_ held_out_proba_ history_ seeds_ generated_ transduction_"),
    Entry("augmenter", ofal.OFALAugmenter, "classes_ estimator_ vae_ encoding_ label_source_ seed_"),
    Entry("augmentation", ofal.Augmentation, "X y seed_index is_generated confidence n_steps uncertainty_before uncertainty_after set_aside shortfall"),
    Entry("walks", walker.Walks, "rows n_steps outcome uncertainty_before uncertainty_after latent_paths row_paths"),
    Entry("examples", examples.Examples, "rows labels"),
    Entry("pairs", examples.Pairs, "seeds generated"),
    Entry("predictor", predictor.Predictor),
    Entry("record", record.Record, "keys proba classes"),
    Entry("round_plan", settings.RoundPlan, "n_steps start end uses_pool kept effort"),
    Entry("state", state.State, "predictor augmenter seed record pairs came_trained n_first_labels n_first_rows has_seen_pool has_vae n_labels_at_start pool_shares matched_sharpness opinions held_out pending history"),

    Entry("ofal_learner", ofal.OFALActiveLearner, f"{_LEARNER} learning_curve_ given=_given progress=_progress", "X_training y_training", _gather_labels),
    Entry("learner", ofal.ActiveLearner, _LEARNER),
    Entry("committee", ofal.Committee, "classes_ n_classes_ X_training"),
    Entry("committee_regressor", modal.CommitteeRegressor, "X_training"),
    Entry("bayesian_optimizer", modal.BayesianOptimizer, _LEARNER),
    Entry("deep_learner", modal.DeepActiveLearner, f"{_LEARNER} X_training y_training bootstrap_init n_taught=_n_taught"),
    Entry("learning_curve", ofal.LearningCurve, "n_labels scores stop_reason"),
    Entry("pool", pool.Pool, "rows answers"),
    Entry("learner_data", learner_data.LearnerData, "pool taught seen_pool n_changes last_correction"),
    Entry("progress", progress.Progress, "template augmenter seed state refreshed_at trained_at"),

    Entry("network", ofal.MCDropoutClassifier, "classes_ net_ encoding_ perturbation_ readout_ replay_ seed_ widest_layer_ n_updates_ n_first_rows_ few_rows_"),
    Entry("readout", readout.Readout, "columns n_outputs ends_in_softmax"),
    Entry("readout_loss", readout.ReadoutLoss, "readout"),
    Entry("replay", replay.Replay, "rows labels"),
    Entry("image_perturbation", perturbations.ImagePerturbation, "affine warp brightness cutout"),
    Entry("table_perturbation", perturbations.TablePerturbation, "swap noise importance"),
    Entry("vae", ofal.VAE, "net_ encoding_ reconstruction_error_ n_steps_"),
    Entry("own_autoencoder", own_vae.OwnAutoencoder, "gives_logits latent_scale latent_shape latent_dim has_variance"),
    Entry("own_classifier", own_module.OwnClassifier, "is_binary ends_in_sigmoid n_outputs"),
    Entry("units", own_module.Units, "encoded_shape shape channels_last"),
    Entry("autoencoder", autoencoder.Autoencoder, "shape inner_shape is_image"),
    Entry("negative_elbo", autoencoder.NegativeELBO, "is_image variance"),

    Entry("pixel_encoder", pixels.PixelEncoder, "shape row_shape channels_last low span whole_numbers is_texture"),
    Entry("sparse_encoder", sparse.SparseEncoder, "shape n_columns columns axes scale low high non_negative whole_numbers cells_per_row"),
    Entry("table_encoder", table.TableEncoder, _TABLE),
    Entry("linear_table_encoder", linear_table.LinearTableEncoder, _TABLE),
    Entry("column_scaler", scaling.ColumnScaler, "lowest highest median has_long_tail unit mean scale varies"),
    Entry("category_column", columns.CategoryColumn, "values is_value names width"),
    Entry("text_column", columns.TextColumn, "words axes width"),
    Entry("text_encoder", text.TextEncoder, "shape column texts points"),
    Entry("ngrams", ngrams.NGrams, "words word_weights ngrams ngram_weights"),
    Entry("image_embedder", image_embedder.ImageEmbedder, "value_range_ folder_"),
    Entry("text_embedder", text_embedder.TextEmbedder, "text_columns_ other_columns_ folder_"),

    Entry("blend", blend.Blend, "opinions record sharpness held_out"),
    Entry("graph_opinion", graph.Graph, "*"),
    Entry("diffused_kernel_opinion", graph.DiffusedKernel, "*"),
    Entry("cosine_kernel_opinion", kernel.CosineKernel, "*"),
    Entry("kernel_opinion", kernel.Kernel, "*"),
    Entry("linear_opinion", linear.Linear, "*"),
    Entry("mixture_opinion", mixture.Mixture, "*"),
    Entry("centres_opinion", mixture.Centres, "*"),
    Entry("naive_bayes_opinion", naive_bayes.NaiveBayes, "*"),
    Entry("relevance_opinion", relevance.RelevanceKernel, "*"),
    Entry("trees_opinion", trees.Trees, "*"),
    Entry("feature_space", features.FeatureSpace, "families sample spreads has_pool n_rows"),
    Entry("columns_family", features.Columns, "*"),
    Entry("components_family", features.Components, "*"),
    Entry("whitening_family", features.LocalWhitening, "*"),
    Entry("neighbours_family", features.Neighbours, "*"),
    Entry("smoothing_family", features.Smoothing, "*"),
    Entry("edges_family", image_features.Edges, "*"),
    Entry("patches_family", image_features.Patches, "*"),
    Entry("texture_family", image_features.Texture, "*"),
    Entry("colours_family", image_features.Colours, "*"),

    Entry("labelled_k_fold", ofal.LabelledKFold, "n_splits shuffle random_state unlabelled"),
    Entry("audit", ofal.Audit, "seed classes codes uncertainty order strata allocation asked draws told"),
]
