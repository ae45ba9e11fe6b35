"""What one answer costs in a project, and how long the commands take with no training due.

    python examples/benchmarks/project_speed.py

An answer is timed on a project that is open, and together with opening it. Each command runs in a
fresh process, beside one that only imports torch, scikit-learn and pandas. Times are medians.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from ofal_sklearn import Project

N_LABELS, N_ANSWERS = 50, 50
COMMANDS = {"query": "todo.csv", "predict": "predictions.csv", "report": "report.html"}


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def python(repeats, *arguments):
    command = [sys.executable, *map(str, arguments)]
    return np.median([seconds(subprocess.run, command, check=True) for _ in range(repeats)])


def measure(n_rows, folder, repeats):
    X, y = make_classification(n_rows, 10, n_informative=5, n_classes=3, random_state=0)
    table = (
        pd.DataFrame(X.round(4)).add_prefix("x").assign(label=pd.Series(y[:N_LABELS], dtype=str))
    )
    table.to_csv(folder / "data.csv", index_label="id")
    path = folder / "job.ofal"
    times = {"fit, s": seconds(Project.fit, folder / "data.csv", path)}
    for name, out in COMMANDS.items():
        arguments = ["-m", "ofal_sklearn", "-q", name, path, "--out", folder / out]
        times[f"{name}, s"] = python(repeats, *arguments)
    project, answers = Project.open(path), [{N_LABELS + at: "0"} for at in range(2 * N_ANSWERS)]
    warm = [seconds(project.answer, one) for one in answers[:N_ANSWERS]]
    cold = [seconds(lambda one: Project.open(path).answer(one), one) for one in answers[N_ANSWERS:]]
    return times | {
        "one answer, ms": 1000 * np.median(warm),
        "open and one answer, ms": 1000 * np.median(cold),
    }


def main(argv=None):
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--rows", type=int, nargs="+", default=[200, 20_000, 200_000])
    options.add_argument("--repeats", type=int, default=5)
    args = options.parse_args(argv)
    results = {}
    for n_rows in args.rows:
        with TemporaryDirectory() as folder:
            results[f"{n_rows:,} rows"] = measure(n_rows, Path(folder), args.repeats)
    print(pd.DataFrame(results).round(2).to_string())
    print(f"The imports alone: {python(args.repeats, '-c', 'import torch, sklearn, pandas'):.2f} s")


if __name__ == "__main__":
    main()
