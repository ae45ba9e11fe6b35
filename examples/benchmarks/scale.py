"""CPU seconds and peak memory of the learner's calls, on made-up inputs of many shapes.

    python examples/benchmarks/scale.py [--cases "200 rows" ...]

Each case runs in a process of its own, with default settings and ten labels a class. Memory is the
peak of the process's private pages, with the imports and the input but without the cached pages of
a memory map. It is read from /proc, which needs Linux.
"""

import multiprocessing
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import torch._dynamo  # noqa: F401 - torch's optimisers import it on first use
from harness import parser, run_jobs
from made_up import images, mixed_table, table, texts, word_counts

from ofal_sklearn import Audit, OFALActiveLearner, load, save


def on_disk(n_rows, folder, wrap=np.asarray):
    X, y = table(n_rows, 20, 4)
    np.save(Path(folder, "pool.npy"), X)
    return wrap(np.load(Path(folder, "pool.npy"), mmap_mode="r")), y


CASES = {
    "200 rows": lambda folder: table(200, 10, 3),
    "100,000 rows": lambda folder: mixed_table(100_000),
    "a million rows": lambda folder: mixed_table(1_000_000),
    "a million rows, mapped": lambda folder: on_disk(1_000_000, folder),
    "a million rows, Dask": lambda folder: on_disk(1_000_000, folder, da.from_array),
    "100,000 texts": lambda folder: texts(100_000),
    "a million texts": lambda folder: texts(1_000_000),
    "2,000 columns": lambda folder: table(10_000, 2_000, 5),
    "100 classes": lambda folder: table(20_000, 50, 100),
    "sparse word counts": lambda folder: word_counts(50_000, 100_000),
    "96x96 colour": lambda folder: images(5_000, (96, 96, 3), folder),
    "2 million mapped images": lambda folder: images(2_000_000, (28, 28), folder),
}


class PeakMemory(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.megabytes = 0
        self.start()

    def run(self):
        while True:
            private = re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]
            self.megabytes = max(self.megabytes, int(private) // 1024)
            time.sleep(0.02)


def measure(case, small):
    result, memory = {}, PeakMemory()

    def timed(name, call):
        start = time.process_time()
        value = call()
        result[name] = round(time.process_time() - start, 2)
        return value

    def audit(proba):
        audit = Audit.from_proba(proba, learner.classes_, random_state=0)
        rows = audit.ask(150)
        return audit.tell(rows, y[rows]).accepted(0.9)

    with tempfile.TemporaryDirectory() as folder:
        (X, y), path = CASES[case](folder), Path(folder, "learner.ofal")
        sizes = {"n_rounds": 1, "initial_steps": 20, "round_steps": 2} if small else {}
        learner = OFALActiveLearner(X_pool=X, random_state=0, **sizes)
        first = np.arange(10 * (y.max() + 1))
        timed("fit", lambda: learner.label(first, y[first], train=False).improve())
        indices, _ = timed("query", lambda: learner.query(n_instances=20))
        timed("label", lambda: learner.label(indices, y[indices]))
        proba = timed("predict", lambda: learner.predict_proba(X))
        timed("audit", lambda: audit(proba))
        timed("save", lambda: save(learner, path))
        timed("load", lambda: load(path, **{"X_pool": X} if isinstance(X, da.Array) else {}))
        sizes = {"file, MB": path.stat().st_size // 2**20, "peak, MB": memory.megabytes}
    return result | sizes | {"accuracy": np.mean(proba.argmax(1) == y).round(3)}


def in_own_process(args, case):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, case, args.small).result()


def main(argv=None):
    options = parser(__doc__, "scale")
    options.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = options.parse_args(argv)
    args.jobs = 1  # each case starts its own process
    jobs = [{"case": case} for case in args.cases[: 1 if args.small else None]]
    print(run_jobs(in_own_process, jobs, args).drop(columns="seconds").to_string(index=False))


if __name__ == "__main__":
    main()
