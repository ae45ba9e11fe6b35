"""Every public name of modAL, in one module: modAL's own where it works, and ours where not."""
# ruff: noqa: F401, N816

from modAL import acquisition, disagreement, multilabel
from modAL.acquisition import EI, PI, UCB
from modAL.batch import select_cold_start_instance, select_instance
from modAL.density import (
    cosine_similarity,
    euclidean_similarity,
    information_density,
    similarize_distance,
)
from modAL.disagreement import consensus_entropy, consensus_entropy_sampling
from modAL.models.base import BaseCommittee, BaseLearner
from modAL.multilabel import avg_confidence, min_confidence
from modAL.uncertainty import (
    classifier_entropy,
    classifier_margin,
    classifier_uncertainty,
    entropy_sampling,
    margin_sampling,
    uncertainty_sampling,
)
from modAL.utils.combination import make_linear_combination, make_product, make_query_strategy
from modAL.utils.data import data_shape, enumerate_data, modALinput
from modAL.utils.selection import multi_argmax, shuffled_argmax, weighted_random
from modAL.utils.validation import check_class_labels, check_class_proba

from ofal_sklearn.active.committee import Committee, CommitteeRegressor
from ofal_sklearn.active.learner import ActiveLearner
from ofal_sklearn.active.modal.batch import ranked_batch, uncertainty_batch_sampling
from ofal_sklearn.active.modal.data import (
    add_row,
    data_hstack,
    data_vstack,
    drop_rows,
    retrieve_rows,
)
from ofal_sklearn.active.modal.deep_learner import DeepActiveLearner
from ofal_sklearn.active.modal.dropout import (
    default_logits_adaptor,
    get_predictions,
    mc_dropout_bald,
    mc_dropout_max_entropy,
    mc_dropout_max_variationRatios,
    mc_dropout_mean_st,
    set_dropout_mode,
)
from ofal_sklearn.active.modal.expected_error import expected_error_reduction
from ofal_sklearn.active.modal.multilabel import SVM_binary_minimum
from ofal_sklearn.active.modal.needs import checked as _checked
from ofal_sklearn.active.modal.optimizer import BayesianOptimizer
from ofal_sklearn.active.modal.selection import multi_argmin, shuffled_argmin

vote_entropy = _checked(disagreement.vote_entropy)
vote_entropy_sampling = _checked(disagreement.vote_entropy_sampling)
KL_max_disagreement = _checked(disagreement.KL_max_disagreement)
max_disagreement_sampling = _checked(disagreement.max_disagreement_sampling)
max_std_sampling = _checked(disagreement.max_std_sampling)
optimizer_PI = _checked(acquisition.optimizer_PI)
max_PI = _checked(acquisition.max_PI)
optimizer_EI = _checked(acquisition.optimizer_EI)
max_EI = _checked(acquisition.max_EI)
optimizer_UCB = _checked(acquisition.optimizer_UCB)
max_UCB = _checked(acquisition.max_UCB)
max_loss = _checked(multilabel.max_loss)
mean_max_loss = _checked(multilabel.mean_max_loss)
max_score = _checked(multilabel.max_score)
avg_score = _checked(multilabel.avg_score)
