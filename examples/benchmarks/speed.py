"""Each operation that people wait on, timed beside its peer in the same run.

    python examples/benchmarks/speed.py --data DIR [--rows bald query ...]

Run it on an idle machine. Short timings and the fit of images are the best of three, after a
warm-up; a peer with settings that affect its speed gets the fastest of them. Tables are timed on
one thread.
"""

import copy
import json
import time
import warnings
from functools import cached_property, partial

import modAL.models
import numpy as np
import skorch
import torch
from baal.active.heuristics import BALD
from baal.bayesian.caching_utils import MCCachingModule
from baal.bayesian.dropout import MCDropoutModule
from baal.modelwrapper import ModelWrapper, TrainingArgs
from broad import features_for
from data_sets import TABLES, draw_labels, first_labels, load, split
from harness import parser
from modAL.uncertainty import margin_sampling
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from threadpoolctl import threadpool_limits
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

# The tables whose pool has 10,000 rows, and the seed of the tables' splits.
LARGE_TABLES, SEED = ("adult", "letter", "mammography", "pendigits", "shuttle"), 3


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
        self.args, self.small, self.n_fits = args, args.small, 1 if args.small else 3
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

        return seconds(fit, self.n_fits), "LabelSpreading on 50 components"

    def fit(self):
        model = OFALClassifier(random_state=0, **self.sizes)
        ours = seconds(lambda: model.fit(self.X, self.partial), self.n_fits)
        self.report("default fit", ours, *self.label_spreading)

    def tables(self, names):
        """Each table raw, as a peer would get it, and its labels. The first is also a warm-up."""
        for name in [] if self.small else [names[0], *names]:
            X, y, _, _ = split(name, self.args.data, SEED)
            yield name, X, features_for(name, X).fit_transform(X), y
        if self.small:
            flat = self.X.reshape(len(self.X), -1)[:, ::9]
            yield from [("satellite", flat, flat, self.y)] * 2

    def table_fit(self):
        times = {}
        for name, X, prepared, y in self.tables(LARGE_TABLES):
            labels = first_labels(name, y, np.random.default_rng(SEED))
            ours = OFALClassifier(random_state=SEED, **self.sizes)
            peer = SelfTrainingClassifier(RandomForestClassifier(random_state=SEED))
            fits = partial(ours.fit, X, labels), partial(peer.fit, prepared, labels)
            times[name] = [seconds(fit, 1) for fit in fits]
        self.report_each("fit of a table", times, "a self-trained random forest")

    def table_label(self):
        times, n_batches = {}, 1 if self.small else 10
        for name, X, prepared, y in self.tables(TABLES):
            known = np.flatnonzero(first_labels(name, y, np.random.default_rng(SEED), 20) >= 0)
            learner = OFALActiveLearner(X_pool=X, random_state=SEED, **self.sizes)
            ours = batch_seconds(partial(label_and_query, learner, y), known, n_batches)
            theirs = batch_seconds(partial(refit_and_query, prepared, y, []), known, n_batches)
            times[name] = ours, theirs
        self.report_each("label then query, a table", times, "modAL's margin, 100 extra trees")

    def report_each(self, work, times, peer):
        for name, (ours, theirs) in times.items():
            self.report(f"{work}, {name}", ours, theirs, peer)
        self.report(f"{work}, mean", *np.mean(list(times.values()), axis=0), peer)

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


def batch_seconds(answer_and_ask, first, n_batches):
    """The mean time of the batches after the first labels."""
    indices, start = answer_and_ask(first), time.perf_counter()
    for _ in range(n_batches):
        indices = answer_and_ask(indices)
    return (time.perf_counter() - start) / n_batches


def label_and_query(learner, y, indices):
    return learner.label(indices, y[indices]).query(n_instances=10)[0]


def refit_and_query(X, y, known, indices):
    """What modAL's ``teach`` and ``query`` do. Its own learner fails on today's scikit-learn."""
    known.extend(indices)
    free = np.delete(np.arange(len(X)), known)
    trees = ExtraTreesClassifier(100, random_state=SEED).fit(X[known], y[known])
    return free[margin_sampling(trees, X[free], n_instances=10)]


def bare_loop(module, rows, targets, n_steps):
    optimiser = torch.optim.AdamW(module.train().parameters(), 1e-3, fused=True)
    for batch in torch.randint(len(rows), (n_steps, 128)):
        optimiser.zero_grad()
        functional.cross_entropy(module(rows[batch]), targets[batch]).backward()
        optimiser.step()


def main(argv=None):
    rows = ["bald", "query", "walk", "step", "fit", "label", "table_fit", "table_label"]
    options = parser(__doc__, "speed")
    options.add_argument("--rows", nargs="+", choices=rows, default=rows)
    args = options.parse_args(argv)
    warnings.filterwarnings("ignore", "The number of unique classes")  # a peer's, for each tree
    benchmark = Benchmark(args)
    for row in args.rows:
        with threadpool_limits(1 if row.startswith("table") else None):
            getattr(benchmark, row)()


if __name__ == "__main__":
    main()
