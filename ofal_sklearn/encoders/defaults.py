"""What suits a kind of input. Each encoder's file holds the numbers for its kind."""

from collections.abc import Mapping
from dataclasses import dataclass

from ofal_sklearn.opinions.base import Opinion
from ofal_sklearn.opinions.features import Family


@dataclass(frozen=True)
class Defaults:
    """What "auto" stands for.

    Attributes
    ----------
    network, perturbation : str
        Keys of ``models.networks.NETWORKS`` and ``models.perturbations.PERTURBATIONS``.
    families, opinions : dict
        By name. A family comes after its source, and an opinion reads one of the families.
    plain_family : str
        The family that picks the first rows to label.
    network_weight : float
        The network's weight beside all the opinions, before its own record has a part.
    least_network_weight : float
        The least that the record can leave it once it has trained on the pool.
    record_labels : int
        With fewer labels a class, that record counts for less: most is still to come from the pool.
    graph_weight : float
        With few labels a class, how much of a pseudo-label comes from the round's own graph.
    graph_alpha : float
        How far evidence travels along that graph, from 0 to 1.
    emphasis : float
        How much more often a row is shown if the network lags behind its pseudo-label.
    evens_shares : bool
        Whether the blend judges generated rows as if all classes were equally common.
    first_kept : float
        The part of each class that is pseudo-labelled in the first round.
    working_set : int
        The rows that a round labels.
    least_effort : float
        An update after a few answers takes this part of a round's rows, walks and steps.
    redraws : bool
        Whether each round draws a new working set, which pays if the network can use more rows.
    n_rounds, initial_steps, round_steps, rounds_per_update : int
    fit_steps, vae_steps : int
        The fewest steps of a network that is fitted by itself, and the steps of the rounds' VAE.
    steps_follow_data : bool
        Whether more labels get more initial steps and fewer rounds, and a small pool shorter ones.
    """

    network: str
    perturbation: str
    families: Mapping[str, Family]
    opinions: Mapping[str, Opinion]
    plain_family: str
    network_weight: float
    least_network_weight: float
    record_labels: int
    graph_weight: float
    graph_alpha: float
    emphasis: float
    evens_shares: bool
    first_kept: float
    working_set: int
    least_effort: float
    redraws: bool
    n_rounds: int
    initial_steps: int
    round_steps: int
    rounds_per_update: int
    fit_steps: int
    vae_steps: int
    steps_follow_data: bool
