"""Embeddings: many columns that mean something only together, as a direction."""

import numpy as np
import pandas as pd

from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.opinions.features import Components, Smoothing
from ofal_sklearn.opinions.kernel import CosineKernel
from ofal_sklearn.opinions.mixture import Centres, Mixture
from ofal_sklearn.opinions.trees import Trees

FEWEST_COLUMNS = 64
# Standard deviation of the rows' lengths over their mean: 0 if normalised, 0.05 after a LayerNorm.
MAX_LENGTH_SPREAD = 0.12

EMBEDDING = Defaults(
    network="mlp",
    perturbation="noise",
    families={
        "direction": Components(n_components=512, unit_length=True),
        # Few labels can only place a boundary among the first components, so those are stretched.
        "main components": Components("direction", 96, unit_length=True),
        "first components": Components("main components", 16, unit_length=True),
        "stretched": Components("direction", 256, whiten=-0.5, unit_length=True),
        "smoothed": Smoothing("direction"),
        "much smoothed": Smoothing("direction", n_neighbours=20, n_passes=6),
    },
    opinions={
        "kernel": CosineKernel("direction", prior=0.3),
        "stretched kernel": CosineKernel("stretched"),
        "trees": Trees(prior=0.1),
        "smoothed kernel": CosineKernel("smoothed"),
        "much smoothed kernel": CosineKernel("much smoothed", prior=0.5),
        "centres": Centres("direction", prior=0.7),
        "smoothed centres": Centres("smoothed", prior=0.5),
        "mixture": Mixture("main components", pool_weight=3, shrinkage=0.3),
        "mixture on first components": Mixture("first components", pool_weight=3, shrinkage=0.1),
    },
    plain_family="main components",
    network_weight=0.6,
    graph_weight=0.0,
    graph_alpha=0.9,
    emphasis=0.0,
    first_kept=0.6,
    redraws=False,
    n_rounds=3,
    initial_steps=90,
    round_steps=100,
    rounds_per_update=1,
    fit_steps=200,
    vae_steps=100,
    steps_follow_data=False,
)


def is_embedding(numbers: np.ndarray) -> bool:
    """Whether the rows are full of fractions, and all about as long as each other."""
    if numbers.shape[1] < FEWEST_COLUMNS or np.mean(numbers == np.rint(numbers)) > 0.5:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        lengths, spreads = np.linalg.norm(numbers, axis=1), numbers.std(0)
        has_one_unit = np.quantile(spreads, 0.9) < 3 * np.quantile(spreads, 0.1)
        # Curves such as spectra are alike in length too, but there most of it is their mean.
        is_spread_out = np.linalg.norm(spreads) > 0.3 * lengths.mean()
        is_on_sphere = lengths.std() < MAX_LENGTH_SPREAD * lengths.mean()
    return bool(has_one_unit and is_spread_out and is_on_sphere)


def embedding_columns(numbers: np.ndarray, names: list[str] | None) -> np.ndarray:
    """The positions of an embedding: all the columns, or a run named like ``x0``, ``x1``, ..."""
    everything = np.arange(numbers.shape[1])
    if names is not None:
        stems = pd.Series(names, dtype=object).map(lambda name: str(name).rstrip("0123456789"))
        run = everything[(stems == stems.mode()[0]).to_numpy()] if len(stems) else everything
        if is_embedding(numbers[:, run]):
            return run
    return everything if is_embedding(numbers) else everything[:0]
