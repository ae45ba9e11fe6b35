"""Accuracy through the ``ofal`` commands, on CIFAR-10's JPEG folders and on spambase as a CSV file.

    python examples/benchmarks/command_line.py --data DIR

CIFAR-10 starts with no label and gets five rounds of ``query -n 20`` and ``teach``, beside ``fit``
on 100 random labels. Spambase has the split and the 50 labels that it has in accuracy.py.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from data_sets import draw_labels, load
from harness import mean_and_spread, parser, run_jobs

from ofal_sklearn.cli.commands import ofal

N_BATCHES, BATCH_SIZE = 5, 20
SEEDS = {"CIFAR-10, queried": 3, "CIFAR-10, random": 3, "spambase": 5}


def run(*arguments):
    ofal(["--quiet", *map(str, arguments)], standalone_mode=False)


def fit(data, work, seed, args):
    sizes = ["--rounds", 1, "--steps", 10] if args.small else []
    run("fit", data, "--out", work / "job.ofal", "--seed", seed, *sizes)


def predict(data, work):
    run("predict", work / "job.ofal", data, "--out", work / "predictions.csv")
    return pd.read_csv(work / "predictions.csv")


def lay_out(source, folder, n_labels, seed):
    """Copy the images under names that hide their class, and give the class of each name."""
    files, truth = sorted(source.glob("*/*.jpg")), {}
    for number, at in enumerate(np.random.default_rng(seed).permutation(len(files))):
        name = f"{files[at].parent.name if number < n_labels else 'unlabeled'}/{number:05}.jpg"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files[at], folder / name)
        truth[name] = files[at].parent.name
    return truth


def photos(work, seed, args, is_queried):
    source, n_random = Path(args.data, "cifar10"), 0 if is_queried else N_BATCHES * BATCH_SIZE
    truth = lay_out(source / "train", work / "pool", n_random, seed)
    fit(work / "pool", work, seed, args)
    for _ in range(N_BATCHES if is_queried else 0):
        run("query", work / "job.ofal", "-n", BATCH_SIZE, "--out", work / "todo.csv")
        todo = pd.read_csv(work / "todo.csv", dtype=str)
        todo.assign(label=todo["id"].map(truth)).to_csv(work / "todo.csv", index=False)
        run("teach", work / "job.ofal", work / "todo.csv")
    test_truth = lay_out(source / "test", work / "test", 0, seed)
    predicted = predict(work / "test", work)
    return np.mean(predicted["label"] == predicted["id"].map(test_truth))


def table(work, seed, args):
    X, y, X_test, y_test = load("digits" if args.small else "spambase", args.data, seed)
    partial = pd.Series(draw_labels(y, 50, "proportional", np.random.default_rng(seed)))
    labelled = pd.DataFrame(X).add_prefix("x").assign(label=partial.astype(str).mask(partial < 0))
    labelled.to_csv(work / "train.csv", index=False)
    pd.DataFrame(X_test).add_prefix("x").to_csv(work / "test.csv", index=False)
    fit(work / "train.csv", work, seed, args)
    return np.mean(predict(work / "test.csv", work)["label"] == y_test)


def measure(args, case, seed):
    with TemporaryDirectory() as work:
        if case == "spambase":
            return {"accuracy": table(Path(work), seed, args)}
        return {"accuracy": photos(Path(work), seed, args, is_queried="queried" in case)}


def main(argv=None):
    options = parser(__doc__, "command_line")
    options.add_argument("--first-seed", type=int, default=0)
    args = options.parse_args(argv)
    seeds = {"spambase": 1} if args.small else SEEDS
    jobs = [
        {"case": case, "seed": args.first_seed + at} for case in seeds for at in range(seeds[case])
    ]
    results = run_jobs(measure, jobs, args)
    print(results.groupby("case")["accuracy"].agg(mean_and_spread).to_string())


if __name__ == "__main__":
    main()
