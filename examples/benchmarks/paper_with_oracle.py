"""The paper's figures 7 and 8: four query strategies, with and without its OFAL protocol.

    python examples/benchmarks/paper_with_oracle.py --data DIR

MNIST, 1,000 labels to start with, ten batches of 200, the compact network and one seed. "before" is
figure 7, twelve OFAL rounds and then queries; "together" is figure 8, both in every round.
"""

import copy

import matplotlib.pyplot as plt
import numpy as np
from data_sets import draw_labels, load
from harness import parser, run_jobs

from ofal_sklearn import VAE, LearningCurve, OFALActiveLearner, OFALClassifier, plot, strategies

STRATEGIES = {
    "uniform": strategies.uniform_sampling,
    "least confidence": strategies.uncertainty_sampling,
    "margin": strategies.margin_sampling,
    "entropy": strategies.entropy_sampling,
}
ARMS = {
    "oracle alone": ("together", False),
    "before": ("before", True),
    "together": ("together", True),
}


def starting_point(arm, seed, folder, small):
    """The learner before its first query. It is the same for all four strategies."""
    X, y, X_test, y_test = load("digits" if small else "mnist", folder, seed)
    partial = draw_labels(y, 50 if small else 1000, "balanced", np.random.default_rng(seed))
    paper = OFALClassifier.from_paper(estimator__module=None)
    pairing, use_pool = ARMS[arm]
    sizes = {}
    if small:
        paper.augmenter.set_params(vae=VAE(n_steps=2), n_per_class=1, max_tries=1)
        sizes = {"initial_steps": 20, "round_steps": 1, "n_rounds": 1}
    learner = OFALActiveLearner.from_paper(
        pairing,
        estimator=paper.estimator,
        augmenter=paper.augmenter,
        X_training=X[partial >= 0],
        y_training=y[partial >= 0],
        X_pool=X[partial < 0],
        use_pool=use_pool,
        random_state=seed,
        **sizes,
    )
    return learner, y[partial < 0], X_test, y_test


def measure(args, arm, seed):
    start, truth, X_test, y_test = starting_point(arm, seed, args.data, args.small)
    curves = {}
    for name, strategy in STRATEGIES.items():
        learner = copy.copy(start).set_params(query_strategy=strategy)
        budget = 200 if args.small else 2_000
        curve = learner.run(truth.__getitem__, 200, budget=budget, X_val=X_test, y_val=y_test)
        curves[name] = curve.scores
    return {"curves": curves}


def main(argv=None):
    options = parser(__doc__, "paper_with_oracle")
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args(argv)
    jobs = [{"arm": arm, "seed": args.seed} for arm in reversed(ARMS)]
    curves = run_jobs(measure, jobs, args).set_index("arm")["curves"]
    figure, axes = plt.subplots(1, 4, figsize=(13, 3.4), sharey=True, layout="tight")
    for ax, name in zip(axes, STRATEGIES, strict=True):
        scores = {arm: np.array(curves[arm][name]) for arm in ARMS}
        asked = 200 * np.arange(len(scores["before"]))
        named = {arm: LearningCurve(list(asked), list(one)) for arm, one in scores.items()}
        plot.learning_curves(named, ax).set(title=name, xlabel="labels beyond the first 1,000")
        for arm, one in scores.items():
            level = asked[one >= scores["oracle alone"][-1]]
            print(
                f"{name}, {arm}: {one[0]:.2%} at first, {one[1]:.2%} after one batch, "
                f"{one[-1]:.2%} at the end; level with the oracle's end at "
                f"{level[0] if len(level) else 'no number of'} labels"
            )
    figure.savefig(args.out.with_suffix(".png"), dpi=80)


if __name__ == "__main__":
    main()
