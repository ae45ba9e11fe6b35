"""CPU seconds and peak memory of the ``ofal`` commands, on made-up CSV files of several sizes.

    python examples/benchmarks/command_line.py [--kinds table texts] [--rows 200 100000 ...]

A file has 50 labels, and texts are read with no pretrained encoder. Each command runs once in a
fresh process; ``teach`` gets 20 answers, and no training is due for the commands after it. Their
times are also given as a share of importing torch, scikit-learn and pandas. It needs Linux.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import parser, run_jobs
from made_up import mixed_table, texts

from ofal_sklearn import Project

KINDS = {"table": mixed_table, "texts": texts}
N_LABELS, N_ANSWERS = 50, 20
LIGHT = {"query": "todo.csv", "predict": "predictions.csv", "report": "report.html"}


def python(*arguments):
    """The CPU seconds and peak megabytes of a process."""
    with subprocess.Popen([sys.executable, *map(str, arguments)]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def write_data(kind, n_rows, path):
    X, y = KINDS[kind](n_rows)
    table = pd.DataFrame(X).round(4).assign(label=pd.Series(y[:N_LABELS]).map(str))
    pyarrow.csv.write_csv(pa.Table.from_pandas(table.reset_index(names="id")), path)
    return y


def milliseconds_an_answer(path, y):
    project, seconds = Project.open(path), []
    for row in np.delete(np.arange(len(y)), list(project.labels))[:N_ANSWERS]:
        start = time.perf_counter()  # it waits for the disk
        project.answer({row: str(y[row])})
        seconds.append(time.perf_counter() - start)
    return 1000 * np.median(seconds)


def measure(args, kind, rows):
    with TemporaryDirectory() as name:
        folder, costs = Path(name), {}
        data, project, todo = folder / "data.csv", folder / "job.ofal", folder / "todo.csv"
        # Elsewhere, since a new process's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as writer:
            y = writer.submit(write_data, kind, rows, data).result()

        def ofal(command, *arguments):
            costs[command] = python("-m", "ofal_sklearn", "-q", command, *arguments)

        options = ["--backbone", "none"] if kind == "texts" else []
        options += ["--rounds", 1, "--steps", 10] if args.small else []
        ofal("fit", data, "--out", project, *options)
        ofal("query", project, "-n", N_ANSWERS, "--out", todo)
        asked = pd.read_csv(todo)
        asked.assign(label=y[asked["id"]]).to_csv(todo, index=False)
        ofal("teach", project, todo)
        for command, out in LIGHT.items():
            ofal(command, project, "--out", folder / out)
        predicted = pd.read_csv(folder / LIGHT["predict"], usecols=["label"])["label"]
        return {
            **{command: seconds for command, (seconds, _) in costs.items()},
            **{f"{command}, MB": megabytes for command, (_, megabytes) in costs.items()},
            "one answer, ms": milliseconds_an_answer(project, y),
            "project, MB": project.stat().st_size // 2**20,
            "accuracy": np.mean(predicted == y),
        }


def main(argv=None):
    options = parser(__doc__, "command_line")
    options.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options.add_argument("--rows", nargs="+", type=int, default=[200, 100_000, 1_000_000])
    args = options.parse_args(argv)
    args.jobs = 1  # side by side, the commands would slow each other
    jobs = [{"kind": kind, "rows": rows} for kind in args.kinds for rows in args.rows]
    results = run_jobs(measure, jobs[: 1 if args.small else None], args).drop(columns="seconds")
    imports, _ = python("-c", "import torch, sklearn, pandas")
    results = results.join((results[list(LIGHT)] / imports).add_suffix(" / imports"))
    print(results.set_index(["kind", "rows"]).T.round(2).to_string())
    print(f"The imports alone: {imports:.2f} s")


if __name__ == "__main__":
    main()
