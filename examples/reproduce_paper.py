"""The OFAL paper's MNIST experiment, the controls that it lacks, and its figures.

    python examples/reproduce_paper.py --out results/paper

Takes about a quarter of an hour on two cores. MNIST is downloaded if --data does not hold it.
The test set is only ever scored: it picks no round and no setting.
"""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from torchvision.datasets import MNIST

from ofal_sklearn import VAE, MCDropoutClassifier, OFALAugmenter, OFALClassifier, plot

ARMS = {
    "residual decoding": {"augmenter__decoding": "residual"},
    "the paper's protocol": {},
    "confident rows only": {"walk": False},
    "more training only": {"use_pool": False},
}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="data", help="the folder that holds or gets MNIST/")
    parser.add_argument("--out", type=Path, default=Path("results/paper"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small", action="store_true", help="a few seconds, to try the script")
    args = parser.parse_args(argv)
    args.out.mkdir(parents=True, exist_ok=True)
    Experiment(args).run()


class Experiment:
    def __init__(self, args):
        self.out, self.seed, self.small = args.out, args.seed, args.small
        self.results = {"seed": args.seed}
        self.X, self.truth = load(args.data, train=True, n_rows=400 if args.small else None)
        self.X_test, self.y_test = load(args.data, train=False, n_rows=50 if args.small else None)
        rng = np.random.default_rng(args.seed)
        per_class = 5 if args.small else 100
        self.y = np.full(len(self.X), -1)
        for digit in range(10):
            chosen = rng.choice(np.flatnonzero(self.truth == digit), per_class, replace=False)
            self.y[chosen] = digit
        self.pool, self.pool_truth = self.X[self.y < 0], self.truth[self.y < 0]
        self.protocol = OFALClassifier.from_paper(random_state=args.seed)
        if args.small:
            self.protocol.set_params(
                n_rounds=1,
                initial_steps=30,
                round_steps=2,
                augmenter__n_per_class=1,
                augmenter__max_tries=2,
                augmenter__confidence=0.7,
            )

    def run(self):
        self.start = self.train_to_plateau()
        self.vae = VAE(10, n_steps=self.steps("auto"), random_state=self.seed).fit(self.X)
        # Knows all 60,000 labels, and only ever judges the generated rows.
        self.referee = MCDropoutClassifier(n_steps=self.steps(3_000), random_state=self.seed)
        self.referee.fit(self.X, self.truth)
        self.report("referee's accuracy", self.referee.score(self.X_test, self.y_test))
        for name, changes in ARMS.items():
            self.run_arm(name, changes)
        self.check_thresholds()
        self.look_at_generated_rows()
        self.look_at_walks()

    def train_to_plateau(self):
        """The paper trains for 10,000 epochs; the loss on the labels is flat long before."""
        model = (
            clone(self.protocol)
            .set_params(n_rounds=0)
            .fit(self.X[self.y >= 0], self.y[self.y >= 0])
        )
        start = model.history_.iloc[0]
        self.report(
            "start",
            {
                "accuracy": model.score(self.X_test, self.y_test),
                "accuracy on the labels": start["label_accuracy"],
                "loss": start["loss"],
            },
        )
        return model.estimator_

    def run_arm(self, name, changes):
        model = clone(self.protocol).set_params(
            estimator=FrozenEstimator(self.start), augmenter__vae=self.vae, **changes
        )
        scores = []

        def score(network):
            scores.append(network.score(self.X_test, self.y_test))
            print(f"{name}, round {len(scores) - 1}: {scores[-1]:.2%}", flush=True)

        walks = model.walk and model.use_pool
        model.fit(self.X, self.y, after_round=score if walks else None)
        result = {"accuracy": model.score(self.X_test, self.y_test), "seeds": len(model.seeds_)}
        if walks:
            result |= self.kept_their_class(model.seeds_.rows, model.generated_.rows)
            result["set aside"] = int(model.history_["n_set_aside"].sum())
            result["by round"] = scores
            ax = plot.history(model.history_.assign(validation_score=scores))
            ax.set_title(f"Test accuracy: {name}")
            self.save(ax, "rounds-" + ("residual" if changes else "paper"))
        self.report(name, result)

    def check_thresholds(self):
        """Section 4.1: how right the pseudo-labels are, and which classes have too few."""
        proba = np.concatenate(
            [self.start.sample_proba(part).mean(0) for part in np.array_split(self.pool, 20)]
        )
        needed = self.protocol.n_rounds * self.protocol.augmenter.n_per_class
        for threshold in (0.99, 0.9999):
            sure = proba.max(1) >= threshold
            guesses = proba[sure].argmax(1)
            counts = np.bincount(guesses, minlength=10)
            self.report(
                f"confidence {threshold}",
                {
                    "rows": int(sure.sum()),
                    "wrong": int(np.sum(guesses != self.pool_truth[sure])),
                    "rows of each class": counts.tolist(),
                    "classes short of seeds for all rounds": np.flatnonzero(
                        counts < needed
                    ).tolist(),
                },
            )

    def look_at_generated_rows(self):
        """Figure 1, and section 4.1's stop margin of 0 against 0.4."""
        cases = [("plain", 0.4), ("plain", 0.0), ("residual", 0.4), ("residual", 0.0)]
        _, axes = plt.subplots(len(cases), figsize=(8, 8), layout="tight")
        for ax, (decoding, margin) in zip(axes, cases, strict=True):
            augmenter = self.augmenter(self.vae, decoding=decoding, stop_margin=margin)
            new = augmenter.fit_transform(self.pool)
            made = new.is_generated
            if not made.any():
                continue
            name = f"{decoding} decoding, stop margin {margin}"
            plot.generated(new, ax=ax).set_title(name)
            before, after = new.uncertainty_before[made], new.uncertainty_after[made]
            self.report(
                name,
                {
                    "generated": int(made.sum()),
                    "BALD of seeds": before.mean(),
                    "BALD of generated rows": after.mean(),
                    "share with higher BALD": np.mean(after > before),
                    **self.kept_their_class(new.X[~made], new.X[made]),
                },
            )
        self.save(axes[0], "generated")

    def look_at_walks(self):
        """Figures 3 and 4. The seeds are the first labelled row of some digits."""
        seeds = self.X[[np.flatnonzero(self.y == digit)[0] for digit in range(10)]]
        free = {"alpha": 0.0, "step_size": 0.15, "max_steps": 40}
        flat = VAE(2, n_steps=self.steps("auto"), random_state=self.seed).fit(self.X)
        augmenter = self.augmenter(flat, **free | {"step_size": 0.08}).fit(self.pool)
        walks = augmenter.walk(seeds, return_paths=True)
        ax = plot.latent_uncertainty(augmenter, self.X, self.truth, walks, 8 if self.small else 80)
        self.save(ax, "latent-space")
        ways = {
            "VAE, plain": self.augmenter(self.vae, **free),
            "VAE, residual": self.augmenter(self.vae, decoding="residual", **free),
            "no VAE": self.augmenter(False, **free),
        }
        strips = {
            name: augmenter.fit(self.pool).walk(seeds[[3, 4]], return_paths=True)
            for name, augmenter in ways.items()
        }
        self.save(plot.walk_strip(strips), "walks")

    def augmenter(self, vae, **changes) -> OFALAugmenter:
        return clone(self.protocol.augmenter).set_params(
            vae=vae, estimator=self.start, random_state=self.seed, **changes
        )

    def kept_their_class(self, seeds, generated):
        if not len(seeds):
            return {}
        same = self.referee.predict(seeds) == self.referee.predict(generated)
        return {"share that kept the seed's class": same.mean()}

    def steps(self, usual):
        return 20 if self.small else usual

    def report(self, name, value):
        self.results[name] = value
        print(f"{name}: {json.dumps(value)}", flush=True)
        (self.out / "results.json").write_text(json.dumps(self.results, indent=1))

    def save(self, ax, name):
        ax.figure.savefig(self.out / f"{name}.png", dpi=90, bbox_inches="tight")
        plt.close(ax.figure)


def load(folder, train, n_rows):
    digits = MNIST(folder, train=train, download=True)
    return digits.data.numpy()[:n_rows], digits.targets.numpy()[:n_rows]


if __name__ == "__main__":
    main()
