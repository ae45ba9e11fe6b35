"""Each operation that people wait on, timed beside its peer in the same run.

    python examples/benchmarks/speed.py --data DIR [--rows bald query ...]

Run it on an idle machine. Short timings are the best of three, after a warm-up; a peer with
settings that affect its speed gets the fastest of them.
"""

import copy
import json
import time
from functools import cached_property, partial

import modAL.models
import numpy as np
import skorch
import torch
from baal.active.heuristics import BALD
from baal.bayesian.caching_utils import MCCachingModule
from baal.bayesian.dropout import MCDropoutModule
from baal.modelwrapper import ModelWrapper, TrainingArgs
from data_sets import draw_labels, load
from harness import parser
from modAL.uncertainty import margin_sampling
from sklearn.decomposition import PCA
from sklearn.semi_supervised import LabelSpreading
from torch import nn
from torch.nn import functional

from ofal_sklearn import (
    VAE,
    ActiveLearner,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
    strategies,
)
from ofal_sklearn.models.training import Source


class OwnModule(nn.Module):
    """A user's network with a skip connection, which no Sequential can hold."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 16, 5, 2, 2), nn.Conv2d(16, 16, 3, padding=1)
        self.hidden, self.out = nn.Linear(16 * 7 * 7, 128), nn.Linear(128, 10)
        self.drop_features, self.drop_hidden = nn.Dropout(0.25), nn.Dropout(0.5)

    def forward(self, x):
        x = self.first(x).relu()
        x = functional.adaptive_max_pool2d(x + self.second(x).relu(), 7).flatten(1)
        return self.out(self.drop_hidden(self.hidden(self.drop_features(x)).relu()))


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats + (repeats > 1)):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[-repeats:])


class Benchmark:
    def __init__(self, args):
        self.args, self.small = args, args.small
        self.X, self.y, self.X_test, self.y_test = load(
            "digits" if self.small else "mnist", args.data, 0
        )
        if self.small:
            self.X, self.X_test = (
                np.kron(x[:300].reshape(-1, 8, 8), np.ones((3, 3))) for x in (self.X, self.X_test)
            )
            self.y, self.y_test = self.y[:300], self.y_test[:300]
        self.partial = draw_labels(
            self.y, 20 if self.small else 1000, "balanced", np.random.default_rng(0)
        )
        self.pool = self.X[self.partial < 0][: 20 if self.small else None]
        self.sizes = (
            {"n_rounds": 1, "initial_steps": 2, "round_steps": 1, "walk": False}
            if self.small
            else {}
        )

    def trained(self, module, n_steps=30):
        known = self.partial >= 0
        model = MCDropoutClassifier(module, n_steps=2 if self.small else n_steps, random_state=0)
        return model.fit(self.X[known], self.y[known])

    def bald(self):
        for name, module, n_rows in (
            ("compact CNN", "cnn", 4096),
            ("paper's CNN", "paper", 512),
            ("user's module", OwnModule, 2048),
        ):
            model, rows = self.trained(module), self.pool[:n_rows]
            ours = seconds(lambda: strategies.bald_sampling(model, rows, 10))  # noqa: B023
            self.report(f"BALD of {len(rows)} rows, {name}", ours, *self.fastest_baal(model, rows))

    def fastest_baal(self, model, rows):
        images = model.encoding_.encode(rows)
        modes = {}
        for cached, size in [(True, 32), (True, 128), (True, 512), (False, 16)]:
            module = MCDropoutModule(copy.deepcopy(model.net_.module_))
            module = MCCachingModule(module) if cached else module
            wrapper = ModelWrapper(
                module.eval(), TrainingArgs(replicate_in_memory=not cached, use_cuda=False)
            )

            def rank(images, wrapper=wrapper, size=size):
                draws = torch.cat(
                    [wrapper.predict_on_batch(part, 20) for part in images.split(size)]
                )
                return BALD()(draws.softmax(1).numpy())

            modes[f"baal, {'cached' if cached else 'replicated'}, batches of {size}"] = rank
        best = min(
            modes, key=lambda mode: seconds(lambda: modes[mode](images[: len(images) // 4]), 1)
        )
        return seconds(lambda: modes[best](images), 2), best

    def query(self):
        model, n = self.trained("cnn"), min(200, len(self.pool))
        ours = seconds(
            lambda: ActiveLearner(model, margin_sampling).query(self.pool, n_instances=n)
        )
        images = model.encoding_.encode(self.pool).numpy()
        module = copy.deepcopy(model.net_.module_).to(memory_format=torch.contiguous_format)
        times = {}
        for size in (128, 512, 2048):
            net = skorch.NeuralNetClassifier(module, criterion=nn.CrossEntropyLoss, batch_size=size)
            learner = modAL.models.ActiveLearner(net.initialize(), margin_sampling)
            times[f"modAL + skorch, batches of {size}"] = seconds(
                partial(learner.query, images, n_instances=n), 2
            )
        best = min(times, key=times.get)
        self.report(f"margin query of {n} from {len(self.pool)}", ours, times[best], best)

    def walk(self):
        vae = VAE(n_steps=2 if self.small else 300, random_state=0)
        augmenter = OFALAugmenter(vae, self.trained("cnn", 300), random_state=0).fit(self.X)
        seeds = self.pool[:200]
        ours = seconds(lambda: augmenter.walk(seeds))
        singly = seconds(lambda: [augmenter.walk(seeds[[i]]) for i in range(len(seeds))], 1)
        self.report(f"walk of {len(seeds)} seeds", ours, singly, "one seed at a time")

    def step(self):
        for name, n_steps in (("cnn", 100), ("mlp", 300)):
            n_steps = 2 if self.small else n_steps
            model = self.trained(name)
            model.perturbation_ = None
            rows, targets = model.encoding_.encode(self.X[:4096]), torch.tensor(self.y[:4096])
            ours = seconds(lambda: model.train([Source(rows, targets, 128)], n_steps))  # noqa: B023
            bare = seconds(lambda: bare_loop(model.net_.module_, rows, targets, n_steps))  # noqa: B023
            self.report(f"{n_steps} training steps, {name}", ours, bare, "a bare torch loop")

    @cached_property
    def label_spreading(self):
        """Its time, from the images to a label for every row."""

        def fit():
            flat = self.X.reshape(len(self.X), -1).astype(np.float32)
            spreading = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.9, max_iter=100)
            spreading.fit(PCA(50, random_state=0).fit_transform(flat), self.partial)

        return seconds(fit, 1), "LabelSpreading on 50 components"

    def fit(self):
        def fit_and_query(X, y):
            model = OFALClassifier(random_state=0, **self.sizes)
            fit = seconds(lambda: model.fit(X, y), 1)
            return fit, seconds(lambda: strategies.diverse_margin_sampling(model, X, 20), 1)

        usual = fit_and_query(self.X, self.partial)
        self.report("default fit", usual[0], *self.label_spreading)
        unlabelled = np.full(9 * len(self.X), -1)
        large = fit_and_query(np.tile(self.X, (10, 1, 1)), np.r_[self.partial, unlabelled])
        self.report("fit on ten times the rows", large[0], usual[0], "the usual size")
        self.report("query on ten times the rows", large[1], usual[1], "the usual size")

    def label(self):
        learner = OFALActiveLearner(X_pool=self.X, random_state=0, **self.sizes)
        indices = learner.query(n_instances=20)[0]
        for name in ("first", "later"):
            start = time.perf_counter()
            indices = learner.label(indices, self.y[indices]).query(n_instances=20)[0]
            self.report(
                f"label then query, {name} batch",
                time.perf_counter() - start,
                *self.label_spreading,
            )

    def report(self, work, ours, theirs, peer):
        print(
            f"{work}: {ours:.3f} s against {theirs:.3f} s ({peer}); "
            f"{theirs / ours:.2f}x its speed, {ours / theirs:.2f}x its time",
            flush=True,
        )
        self.args.out.parent.mkdir(parents=True, exist_ok=True)
        with self.args.out.open("a") as file:
            print(
                json.dumps({"work": work, "ours": ours, "theirs": theirs, "peer": peer}), file=file
            )


def bare_loop(module, rows, targets, n_steps):
    optimiser = torch.optim.AdamW(module.train().parameters(), 1e-3, fused=True)
    for batch in torch.randint(len(rows), (n_steps, 128)):
        optimiser.zero_grad()
        functional.cross_entropy(module(rows[batch]), targets[batch]).backward()
        optimiser.step()


def main(argv=None):
    rows = ["bald", "query", "walk", "step", "fit", "label"]
    options = parser(__doc__, "speed")
    options.add_argument("--rows", nargs="+", choices=rows, default=rows)
    args = options.parse_args(argv)
    benchmark = Benchmark(args)
    for row in args.rows:
        getattr(benchmark, row)()


if __name__ == "__main__":
    main()
