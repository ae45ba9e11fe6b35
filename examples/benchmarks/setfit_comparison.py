"""OFAL against SetFit, with the same encoder and labels, from raw strings to test predictions.

python examples/benchmarks/setfit_comparison.py --data DIR [--methods OFAL SetFit]

Needs `pip install setfit`. The splits and labels are those of `broad.py --part embedded`. Both run
at their defaults, on the CPU. SetFit fine-tunes the encoder on the labelled rows and never reads
the pool; OFAL's time includes embedding the pool, with no cache. Imports are not timed.
"""

import tempfile
import time

import numpy as np
from data_sets import TEXTS, UNTUNED_TEXTS, first_labels, split
from harness import parser, run_jobs

from ofal_sklearn import OFALClassifier, TextEmbedder


def ofal(X, partial, X_test, seed, is_small):
    import sentence_transformers  # noqa: F401

    start = time.process_time()
    embedder = TextEmbedder(cache=False, device="cpu")
    features, test_features = embedder.fit_transform(X), embedder.transform(X_test)
    embedding_seconds = time.process_time() - start
    small = {"n_rounds": 1, "initial_steps": 6, "round_steps": 2} if is_small else {}
    model = OFALClassifier(random_state=seed, device="cpu", **small).fit(features, partial)
    predicted = model.predict(test_features)
    return predicted, {"CPU seconds": time.process_time() - start, "embedding": embedding_seconds}


def setfit(X, partial, X_test, seed, is_small):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    start = time.process_time()
    model = SetFitModel.from_pretrained(TextEmbedder().backbone, device="cpu")
    known = partial >= 0
    labelled = Dataset.from_dict({"text": X[known].tolist(), "label": partial[known].tolist()})
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(
            output_dir=folder,
            seed=seed,
            max_steps=2 if is_small else -1,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
        )
        Trainer(model=model, args=settings, train_dataset=labelled).train()
    predicted = model.predict(X_test.tolist(), as_numpy=True)
    return predicted, {"CPU seconds": time.process_time() - start}


METHODS = {"OFAL": ofal, "SetFit": setfit}


def measure(args, data, method, seed):
    X, y, X_test, y_test = split(data, args.data, seed)
    if args.small:
        X, y, X_test, y_test = X[:200], y[:200], X_test[:50], y_test[:50]
    partial = first_labels(data, y, np.random.default_rng(seed))
    predicted, times = METHODS[method](X, partial, X_test, seed, args.small)
    return {"accuracy": np.mean(predicted == y_test), **times}


def main(argv=None):
    options = parser(__doc__, "setfit")
    options.add_argument(
        "--sets", nargs="+", choices=TEXTS + UNTUNED_TEXTS, default=["agnews", "cr", "trec6"]
    )
    options.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    args = options.parse_args(argv)
    jobs = [
        {"data": data, "method": method, "seed": seed}
        for seed in args.seeds
        for data in args.sets
        for method in args.methods
    ]
    results = run_jobs(measure, jobs, args)
    results["accuracy"] *= 100
    scores = results.groupby(["data", "method"])[["accuracy", "CPU seconds"]]
    print(scores.agg(["mean", "std"]).round(1).to_string())


if __name__ == "__main__":
    main()
