"""Query synthesis: new rows on the decision boundary, for an oracle to label."""

import numpy as np

from ofal_sklearn import uncertainty
from ofal_sklearn.data.rows import Rows, count, join, take
from ofal_sklearn.oracle_free.generating import for_round
from ofal_sklearn.oracle_free.state import State
from ofal_sklearn.oracle_free.walk import REACHED

SEEDS_PER_ROW = 3
STOP_MARGIN = 0.1
MAX_STEPS = 40
MAX_ATTEMPTS = 5


def synthesize(state: State, sample: Rows, n_rows: int, rng: np.random.Generator) -> Rows:
    """Walk rows of ``sample`` to the boundary in small steps, and keep those that end nearest it.

    Residual decoding keeps each seed's detail, so that a person can still read the result.
    """
    rows, distances = [], []
    # The blend has no gradient, so a network that has nearly all the weight is the better guide.
    guide = state.estimator if state.predictor.weight > 0.9 else state.predictor
    for _ in range(MAX_ATTEMPTS):
        n_seeds = min(count(sample), max(20, SEEDS_PER_ROW * n_rows))
        # Where there are few seeds, each walks several times, and another step size ends elsewhere.
        for _ in range(-(-n_rows // n_seeds)):
            seeds = take(sample, rng.choice(count(sample), n_seeds, replace=False))
            augmenter = for_round(
                state,
                rng,
                estimator=guide,
                stop_margin=STOP_MARGIN,
                step_size=rng.uniform(0.1, 0.25),
                max_steps=MAX_STEPS,
                decoding="residual",
                log_uncertainty=True,
            )
            walks = augmenter.fit(seeds).walk(seeds)
            margins = uncertainty.margin(state.predictor.predict_proba(walks.rows)[None])
            rows.append(walks.rows)
            # A margin is at most 1, so walks that did not arrive rank last.
            distances.append(margins + (walks.outcome != REACHED))
        if np.sum(np.concatenate(distances) < 2 * STOP_MARGIN) >= n_rows:
            break
    return take(join(rows), np.argsort(np.concatenate(distances), kind="stable")[:n_rows])
