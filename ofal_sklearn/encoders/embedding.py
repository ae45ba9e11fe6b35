"""Embeddings: many columns that mean something only together, as a direction."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.opinions.features import Components, Neighbours, Smoothing
from ofal_sklearn.opinions.kernel import CosineKernel
from ofal_sklearn.opinions.mixture import Centres, Mixture
from ofal_sklearn.opinions.naive_bayes import NaiveBayes
from ofal_sklearn.opinions.relevance import RelevanceKernel
from ofal_sklearn.opinions.trees import Trees

# The fewest columns, and the most that the rows' lengths may vary for their mean: if the rows are
# normalised, and if they may have come through a LayerNorm.
NORMALISED, UNNORMALISED = (64, 0.01), (256, 0.12)

EMBEDDING = Defaults(
    network="mlp",
    perturbation="noise",
    families={
        "direction": Components(n_components=256, unit_length=True),
        # Few labels can only place a boundary among the first components, so those are stretched.
        "main components": Components("direction", 96, unit_length=True),
        "first components": Components("main components", 16, unit_length=True),
        "stretched": Components("direction", 256, whiten=-0.5, unit_length=True),
        "neighbours": Neighbours("direction"),
        "smoothed": Smoothing("neighbours"),
        "much smoothed": Smoothing("neighbours", n_neighbours=20, n_passes=6),
    },
    opinions={
        "kernel": CosineKernel("direction", prior=0.3),
        "stretched kernel": CosineKernel("stretched"),
        "trees": Trees(prior=0.1, n_repeats=4),
        "smoothed kernel": CosineKernel("smoothed"),
        "much smoothed kernel": CosineKernel("much smoothed", prior=0.5),
        "centres": Centres("direction", prior=0.7),
        "smoothed centres": Centres("smoothed", prior=0.5),
        "mixture": Mixture("main components", pool_weight=3, shrinkage=0.3),
        "mixture on first components": Mixture("first components", pool_weight=3, shrinkage=0.1),
    },
    plain_family="main components",
    network_weight=0.6,
    least_network_weight=0.0,
    record_labels=1,
    graph_weight=0.0,
    graph_alpha=0.9,
    emphasis=0.0,
    evens_shares=False,
    first_kept=0.6,
    working_set=6_000,
    least_effort=1.0,
    redraws=False,
    n_rounds=3,
    initial_steps=90,
    round_steps=100,
    rounds_per_update=1,
    fit_steps=200,
    vae_steps=100,
    steps_follow_data=False,
)
# Many standardised columns also give rows of about one length, so single columns get a hearing.
EMBEDDING_OR_TABLE = replace(
    EMBEDDING,
    opinions={
        **EMBEDDING.opinions,
        "trees": Trees(),
        "naive Bayes": NaiveBayes(prior=0.3),
        "relevance kernel": RelevanceKernel(prior=0.5),
    },
)


def is_embedding(numbers: np.ndarray, kind: tuple[int, float]) -> bool:
    """Whether the rows are full of fractions, and all about as long as each other."""
    fewest_columns, most_variation = kind
    if numbers.shape[1] < fewest_columns or np.mean(numbers == np.rint(numbers)) > 0.5:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        lengths, spreads = np.linalg.norm(numbers, axis=1), numbers.std(0)
        has_one_unit = np.quantile(spreads, 0.9) < 3 * np.quantile(spreads, 0.1)
        # Curves such as spectra are alike in length too, but there most of it is their mean.
        is_spread_out = np.linalg.norm(spreads) > 0.3 * lengths.mean()
        is_on_sphere = lengths.std() < most_variation * lengths.mean()
    return bool(has_one_unit and is_spread_out and is_on_sphere)


def embedding_columns(numbers: np.ndarray, names: list[str] | None) -> np.ndarray:
    """The positions of an embedding: all the columns, or a run named like ``x0``, ``x1``, ..."""
    everything = np.arange(numbers.shape[1])
    runs = [everything]
    if names:
        stems = pd.Series([str(name).rstrip("0123456789") for name in names], dtype=object)
        runs.insert(0, everything[(stems == stems.mode()[0]).to_numpy()])
    for run in runs:
        if any(is_embedding(numbers[:, run], kind) for kind in (NORMALISED, UNNORMALISED)):
            return run
    return everything[:0]
