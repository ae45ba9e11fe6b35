"""Time and private memory of the public calls on made-up inputs of many shapes.

    python examples/benchmarks/scale.py [--cases "200 rows" ...]

Each case runs in a process of its own, with default settings. Memory is the peak of the process's
private pages above what the imports took, so it leaves out the cached pages of a memory map. It is
read from /proc, which needs Linux.
"""

import json
import multiprocessing
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch._dynamo  # noqa: F401 - torch's optimisers import it on first use
from harness import parser

from ofal_sklearn import OFALActiveLearner, OFALAugmenter, load, save, strategies


def table(n_rows, n_columns, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = rng.normal(size=(n_classes, n_columns)).astype(np.float32) * 3 / n_columns**0.5
    return centres[y] + rng.standard_normal((n_rows, n_columns), dtype=np.float32), y


def mixed_table(n_rows):
    X, y = table(n_rows, 20, 4)
    towns = np.array([f"town {number}" for number in range(30)])[np.arange(n_rows) * 7 % 30]
    return pd.DataFrame(X).rename(columns=str).mask(X > 2.5).assign(town=towns), y


def images(n_rows, shape, folder):
    """Ten patterns under noise, written to a file and mapped."""
    rng = np.random.default_rng(0)
    path, block = Path(folder, "pool.npy"), 2_000
    patterns = np.kron(rng.integers(128, size=(10, 4, 4)), np.ones((shape[0] // 4,) * 2, dtype=int))
    patterns = patterns.astype(np.uint8).reshape(10, *shape[:2], *[1] * (len(shape) - 2))
    X, y = np.lib.format.open_memmap(path, "w+", np.uint8, (n_rows, *shape)), np.arange(n_rows) % 10
    for start in range(0, n_rows, block):
        part = X[start : start + block]
        part[:] = patterns[y[start : start + block]] + rng.integers(
            128, size=part.shape, dtype=np.uint8
        )
    return np.load(path, mmap_mode="r"), y


def text(n_rows, n_words):
    """Word counts: half of a row's words are common, half are from its class's own list."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 5
    words = rng.zipf(1.3, size=(n_rows, 60)) % (n_words // 6)
    words[:, :30] += (1 + y[:, None]) * (n_words // 6)
    cells = (np.ones(words.size), (np.repeat(np.arange(n_rows), 60), words.ravel()))
    return sp.csr_matrix(cells, shape=(n_rows, n_words)), y


CASES = {
    "200 rows": lambda folder: table(200, 10, 3),
    "500,000 mixed rows": lambda folder: mixed_table(500_000),
    "2,000 columns": lambda folder: table(10_000, 2_000, 5),
    "100 classes": lambda folder: table(20_000, 50, 100),
    "sparse text": lambda folder: text(50_000, 100_000),
    "96x96 colour": lambda folder: images(5_000, (96, 96, 3), folder),
    "2 million mapped images": lambda folder: images(2_000_000, (28, 28), folder),
}


def private_megabytes():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


class PeakMemory(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.peak = self.baseline = private_megabytes()
        self.start()

    def run(self):
        while True:
            self.peak = max(self.peak, private_megabytes())
            time.sleep(0.01)


def measure(case, small):
    result = {"case": case}

    def timed(name, call):
        start = time.perf_counter()
        value = call()
        result[name] = round(time.perf_counter() - start, 2)
        return value

    with tempfile.TemporaryDirectory() as folder:
        X, y = CASES[case](folder)
        memory = PeakMemory()
        sizes = {"n_rounds": 1, "initial_steps": 20, "round_steps": 2} if small else {}
        learner = OFALActiveLearner(X_pool=X, random_state=0, **sizes)
        first = np.arange(10 * (y.max() + 1))
        timed("fit", lambda: learner.label(first, y[first], train=False).improve())
        indices, _ = timed("query", lambda: learner.query(n_instances=20))
        timed("label", lambda: learner.label(indices, y[indices]))
        result["accuracy"] = np.mean(timed("predict", lambda: learner.predict(X)) == y).round(3)
        result["MB"] = round(memory.peak - memory.baseline)
        if X.shape[0] <= 500_000:
            timed("BALD", lambda: strategies.bald_sampling(learner, X, 20))
            timed("synthesize", lambda: learner.synthesize(10))
            augmenter = OFALAugmenter(estimator=learner.estimator, random_state=0)
            timed("augment", lambda: augmenter.fit_transform(X))
            timed("save", lambda: save(learner, Path(folder, "learner.ofal")))
            timed("load", lambda: load(Path(folder, "learner.ofal")))
    return result


def main(argv=None):
    options = parser(__doc__, "scale")
    options.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = options.parse_args(argv)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    for case in args.cases[: 1 if args.small else None]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            line = json.dumps(process.submit(measure, case, args.small).result())
        print(line, flush=True)
        with args.out.open("a") as file:
            print(line, file=file)


if __name__ == "__main__":
    main()
