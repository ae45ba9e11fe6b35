"""Accuracy through the ``ofal`` commands, on CIFAR-10's JPEG folders and on spambase.csv.

    python examples/benchmarks/command_line.py --data DIR --seeds 0 1 2 --out results.jsonl

DIR holds ``cifar10/{train,test}/CLASS/*.jpg`` and ``spambase.csv``, whose last column is the class.
Each result is appended to ``--out`` as it comes, and those already there are not run again.

- ``cifar-queried``: no label, then five rounds of ``query -n 20`` and ``teach`` with true classes.
- ``cifar-random``: ``fit`` on as many random labels. Both are scored on the test folder.
- ``spambase``: ``fit`` with 50 random labels left in, scored on the other rows.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.cli.commands import ofal

SPAMBASE_LABELS = 50


def run(*arguments: Any) -> None:
    ofal(["--quiet", *map(str, arguments)], standalone_mode=False)


def fit(data: Path, work: Path, seed: int, args: argparse.Namespace, *options: str) -> None:
    sizes = ["--rounds", 1, "--steps", 10] if args.tiny else []
    run("fit", data, "--out", work / "job.ofal", "--seed", seed, *sizes, *options)


def predictions(work: Path, *data: Path) -> pd.DataFrame:
    run("predict", work / "job.ofal", *data, "--out", work / "predictions.csv")
    return pd.read_csv(work / "predictions.csv", dtype=str)


def lay_out(source: Path, folder: Path, n_labels: int, seed: int, tiny: bool) -> dict[str, str]:
    """Copy the images under names that hide their class, and give the class of each name."""
    files = sorted(source.glob("*/*.jpg"))
    order = np.random.default_rng(seed).permutation(len(files))[: 60 if tiny else None]
    truth = {}
    for number, file in enumerate(files[at] for at in order):
        name = f"{file.parent.name if number < n_labels else 'unlabeled'}/{number:05}.jpg"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
        truth[name] = file.parent.name
    return truth


def cifar(work: Path, seed: int, args: argparse.Namespace, is_queried: bool) -> float:
    n_batches, batch_size = (2, 10) if args.tiny else (5, 20)
    n_random = 0 if is_queried else n_batches * batch_size
    truth = lay_out(args.data / "cifar10/train", work / "pool", n_random, seed, args.tiny)
    fit(work / "pool", work, seed, args)
    for _ in range(n_batches if is_queried else 0):
        run("query", work / "job.ofal", "-n", batch_size, "--out", work / "todo.csv")
        todo = pd.read_csv(work / "todo.csv", dtype=str)
        todo.assign(label=todo["id"].map(truth)).to_csv(work / "todo.csv", index=False)
        run("teach", work / "job.ofal", work / "todo.csv")
    test_truth = lay_out(args.data / "cifar10/test", work / "test", 0, 0, args.tiny)
    predicted = predictions(work, work / "test")
    return float((predicted["label"] == predicted["id"].map(test_truth)).mean())


def spambase(work: Path, seed: int, args: argparse.Namespace) -> float:
    table = pd.read_csv(args.data / "spambase.csv", dtype=str)
    column = table.columns[-1]
    truth = table[column]
    table[column] = truth.sample(SPAMBASE_LABELS, random_state=seed)
    table.to_csv(work / "spambase.csv", index=False)
    fit(work / "spambase.csv", work, seed, args, "--label", column)
    return float((predictions(work)["label"] == truth)[table[column].isna()].mean())


CASES = {
    "cifar-queried": lambda *given: cifar(*given, is_queried=True),
    "cifar-random": lambda *given: cifar(*given, is_queried=False),
    "spambase": spambase,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="a JSON-lines file")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    args = parser.parse_args()

    args.out.touch()
    results = [json.loads(line) for line in args.out.read_text().splitlines()]
    for seed in args.seeds:
        for case in args.cases:
            result = {"case": case, "seed": seed, "tiny": args.tiny}
            if any(result.items() <= done.items() for done in results):
                continue
            start = time.perf_counter()
            with TemporaryDirectory() as work:
                result["accuracy"] = CASES[case](Path(work), seed, args)
            result["seconds"] = round(time.perf_counter() - start, 1)
            results.append(result)
            with args.out.open("a") as file:
                print(json.dumps(result), file=file)
            print(result, flush=True)
    table = pd.DataFrame(results).query("tiny == @args.tiny")
    print(table.groupby("case")["accuracy"].agg(["mean", "std", "count"]).round(4))


if __name__ == "__main__":
    main()
