"""Audits, the estimate without one, the advice and the wrong labels, against the true labels.

The model is an OFALActiveLearner's blend of opinions, refitted by ``refresh()``. MNIST's has its
network too, and with --network so have all the models that are audited or estimated.
"""

import numpy as np
import pandas as pd
from data_sets import (
    SMALL_IMAGES,
    TABLES,
    TEXTS,
    TUNING_TABLES,
    UNTUNED_TEXTS,
    draw_labels,
    first_labels,
    load,
    split,
)
from harness import mean_and_spread, parser, run_jobs
from scipy import stats

from ofal_sklearn import Audit, OFALActiveLearner
from ofal_sklearn.evaluation.diagnostics import Diagnostics, describe_batch

EMBEDDED = tuple(f"{name} embedded" for name in TEXTS)
SETS = ("mnist", "cifar10", *SMALL_IMAGES, *TEXTS, *UNTUNED_TEXTS, *EMBEDDED, *TABLES)
TUNED_ON = {*TUNING_TABLES, *TEXTS, "usps", "pneumonia"}
N_CHECKS, LEVEL, N_NOISY, FLIPPED = 150, 0.95, 200, 0.05
MAX_QUERIED_POOL = 2_000
CLEANLAB_FILTERS = ("prune_by_noise_rate", "both", "confident_learning")


def pool_of(args, name, seed):
    if name not in ("mnist", "cifar10"):
        return split(name, args.data, seed)[:2]
    X, y = load(name, args.data, seed)[:2]
    order = np.random.default_rng(seed).permutation(len(y))  # the photos come class by class
    return X[order], y[order]


def taught(X, labels, seed, with_network=False):
    learner, rows = OFALActiveLearner(X_pool=X, random_state=seed), np.flatnonzero(labels >= 0)
    learner.label(rows, labels[rows], train=False)
    return learner.improve() if with_network else learner.refresh()


def distortions(proba, rng):
    """The model; the same, far too sure; and that with 5% of rows made wrong and surest of all."""
    sharp = (proba / proba.max(1, keepdims=True)).astype(float) ** 12
    sharp /= sharp.sum(1, keepdims=True)
    misleading, rows = sharp.copy(), rng.choice(len(proba), len(proba) // 20, replace=False)
    misleading[rows] = np.eye(proba.shape[1])[(proba[rows].argmax(1) + 1) % proba.shape[1]]
    return {"as it is": proba, "overconfident": sharp, "misleading": misleading}


def plain_width(accuracy, n, n_rows):
    """The mean width of Wilson's interval from `n` rows drawn at random, without replacement."""
    if n >= n_rows:
        return np.nan
    hits = np.arange(n + 1)
    chances = stats.hypergeom.pmf(hits, n_rows, round(accuracy * n_rows), n)
    pull, share = 1.96**2 / n * (n_rows - n) / (n_rows - 1), hits / n
    return chances @ (2 * np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull))


def checked(audit, y, n):
    rows = audit.ask(n)
    return audit.tell(rows, y[rows])


def class_coverage(audit, y):
    table, labels, held = audit.by_class, audit.labels, []
    for name, row in table.iterrows():
        is_class, is_named = y == name, labels == name
        truths = {"share": is_class, "precision": is_class[is_named], "recall": is_named[is_class]}
        held += [
            (figure, row[f"{figure}_low"] - 1e-9 <= hits.mean() <= row[f"{figure}_high"] + 1e-9)
            for figure, hits in truths.items()
            if len(hits)
        ]
    return pd.DataFrame(held).groupby(0)[1].mean().add_suffix(" covered").to_dict()


def simulate(proba, classes, y, n_audits):
    """Each audit has its own checks. Some also go on until they accept something."""
    state = Audit.from_proba(proba, classes, random_state=0).get_state()
    is_right, results = classes[proba.argmax(1)] == y, []
    accuracy, n = is_right.mean(), min(N_CHECKS, len(y) // 2)

    def is_kept(mask):
        return is_right[mask].sum() >= LEVEL * mask.sum()

    for seed in range(n_audits):
        audit, result = Audit.from_state(state | {"seed": seed}), {}
        if seed % 10 == 0:
            _, low, high = checked(audit, y, n // 2).accuracy
            result["half width"] = (high - low) / plain_width(accuracy, n, len(y))
        _, low, high = checked(audit, y, n - audit.n_checked).accuracy
        mask = audit.promise(LEVEL).mask
        result |= {"covered": low <= accuracy <= high, "width": high - low}
        result |= {"kept": is_kept(mask), "accepted": mask.mean()}
        if seed * len(classes) < 2 * n_audits:
            result |= class_coverage(audit, y)
        if seed % 4 == 0:
            while not mask.any() and audit.n_checked < min(4 * n, len(y) - 50):
                mask = checked(audit, y, 50).promise(LEVEL).mask
            result["kept, going on"] = is_kept(mask)
        results.append(result)
    means = pd.DataFrame(results).astype(float).mean()
    means["width"] /= plain_width(accuracy, n, len(y))
    return {"accuracy": accuracy} | means.to_dict()


def audits(args, name, seed):
    (X, y), rng = pool_of(args, name, seed), np.random.default_rng(seed)
    if name == "mnist":
        labels = draw_labels(y, 100, "balanced", rng)
    else:
        labels = first_labels(name, y, rng, max(100, 4 * (y.max() + 1)))
    learner = taught(X, labels, seed, args.network or name == "mnist")
    proba, y = learner.predict_proba(X)[labels < 0], y[labels < 0]
    models = distortions(proba, rng).items()
    return {
        "rows": [
            {"model": model, **simulate(one, learner.classes_, y, args.audits)}
            for model, one in models
        ]
    }


def judged(learner, X, y):
    proba, is_free = learner.predict_proba(X), ~np.isin(np.arange(len(y)), learner.labelled_)
    guesses, truth = learner.classes_[proba.argmax(1)][is_free], y[is_free]
    diagnostics, is_right = Diagnostics.of(learner, proba), guesses == truth
    held_out = learner.classes_[learner.held_out_proba_.argmax(1)] == learner.y_training
    recall = pd.Series(is_right).groupby(truth).mean()
    return {
        "accuracy": is_right.mean(),
        "estimate": diagnostics.accuracy - is_right.mean(),
        "mean confidence": float(proba[is_free].max(1).mean()) - is_right.mean(),
        "held-out accuracy": held_out.mean() - is_right.mean(),
        "baseline": diagnostics.baseline - np.bincount(truth).max() / len(truth),
        "recall": (diagnostics.by_class["recall"] - recall).abs().mean(),
    }


def answer_queries(learner, y, n_batches):
    """Answer batches of 20, while the pool lasts. Gives their rows."""
    n_before = len(learner.labelled_)
    for _ in range(min(n_batches, len(learner.unanswered_) // 20 - 1)):
        rows = learner.query(n_instances=20)[0]
        learner.label(rows, y[rows], train=False).refresh()
    return learner.labelled_[n_before:]


def estimates(args, name, seed):
    """After the first labels and after 100 queried ones; then what another 100 bring."""
    (X, y), rng = pool_of(args, name, seed), np.random.default_rng(seed)
    X, y = X[:MAX_QUERIED_POOL], y[:MAX_QUERIED_POOL]
    learner = taught(X, first_labels(name, y, rng), seed, args.network)
    first = judged(learner, X, y)
    answer_queries(learner, y, 3)
    earlier, rows = learner.predict(X), answer_queries(learner, y, 2)
    queried = judged(learner.update() if args.network else learner, X, y)
    before = learner.predict(X)
    batch = describe_batch(earlier, before, rows, y[rows], len(learner.labelled_))
    advice = Diagnostics.of(learner, batches=[batch]).advice
    answer_queries(learner, y, 5)
    # Rows that were answered meanwhile count too: they are labelled better than before.
    gains = pd.Series((learner.predict(X) == y).astype(float) - (before == y))
    queried |= {"pays": str(advice.pays), "gain": gains.mean()}
    queried["gain in recall"] = gains.groupby(y).mean().mean()
    return {"rows": [{"labels": "first", **first}, {"labels": "queried", **queried}]}


def wrong_labels(args, name, seed):
    """cleanlab gets the same labels and the same held-out probabilities."""
    from cleanlab.filter import find_label_issues

    (X, y), rng = pool_of(args, name, seed), np.random.default_rng(seed)
    clean, results = draw_labels(y, N_NOISY, "random", rng), []
    for share in (FLIPPED, 0):
        labels = clean.copy()
        flipped = rng.choice(np.flatnonzero(clean >= 0), round(share * N_NOISY), replace=False)
        labels[flipped] = (y[flipped] + rng.integers(1, y.max() + 1, len(flipped))) % (y.max() + 1)
        learner = taught(X, labels, seed)
        codes = np.searchsorted(learner.classes_, learner.y_training)
        listed = {"OFAL": Diagnostics.of(learner).suspects["row"]}
        for rule in CLEANLAB_FILTERS:
            is_issue = find_label_issues(codes, learner.held_out_proba_, filter_by=rule, n_jobs=1)
            listed[f"cleanlab, {rule}"] = learner.labelled_[is_issue]
        for method, rows in listed.items():
            found = int(np.isin(rows, flipped).sum())
            result = {"method": method, "flipped": len(flipped), "found": found}
            f1 = 2 * found / max(len(rows) + len(flipped), 1)
            results.append(result | {"false alarms": len(rows) - found, "F1": f1})
    return {"rows": results}


PARTS = {"audits": audits, "estimates": estimates, "wrong-labels": wrong_labels}


def measure(args, part, name, seed, **_):
    return PARTS[part](args, name, seed)


def show_audits(table):
    real = table[table["model"] == "as it is"].groupby("name", sort=False)
    print(real[["accuracy", "covered", "width", "accepted", "kept"]].mean().round(3).to_string())
    figures = table.drop(columns=["name", "seed", "tuned on"]).groupby("model", sort=False)
    print(figures.agg(["mean", "min", "max"]).T.round(3).to_string())
    print("Under 93% covered:", table.query("covered < 0.93")[["name", "model", "covered"]].values)
    print("Wider than a plain sample:", table.query("width > 1")[["name", "model", "width"]].values)


def show_estimates(table):
    errors = ["estimate", "mean confidence", "held-out accuracy", "baseline", "recall"]
    print(table.pivot_table("estimate", "name", "labels").mul(100).round(1).to_string())
    groups = [table["tuned on"], table["labels"]]
    print("Points from the truth")
    print(table[errors].abs().groupby(groups).agg(mean_and_spread).to_string())
    print("Bias", table["estimate"].groupby(groups).agg(mean_and_spread).to_string())
    gains = table.groupby("pays")[["gain", "gain in recall"]].agg(["size", "mean", "min", "max"])
    print("What the next 100 labels brought, by the advice", gains.round(3), sep="\n")


def show_wrong_labels(table):
    noisy = table.query("flipped > 0 and method in ['OFAL', 'cleanlab, confident_learning']")
    print(noisy.pivot_table(["found", "false alarms"], "name", "method").round(1).to_string())
    groups = table.groupby(["flipped", "tuned on", "method"])
    print(groups[["found", "false alarms", "F1"]].agg(["mean", "std"]).round(2).to_string())


def main():
    options = parser(__doc__, "audit")
    options.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    options.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    options.add_argument("--seeds", nargs="+", type=int, default=[0])
    options.add_argument("--audits", type=int, default=200, help="for each set and model")
    options.add_argument("--network", action="store_true", help="train every model's network")
    args = options.parse_args()
    if args.small:
        args.sets, args.audits = ["diabetes"], 8
    jobs = [
        {"part": part, "name": name, "seed": seed, "audits": args.audits, "network": args.network}
        for name in args.sets
        for part in args.parts
        for seed in args.seeds
        # With under ten labels a class, nothing can be said against any of them.
        if (name != "mnist" or part == "audits")
        and not (part == "wrong-labels" and name.startswith(("banking77", "clinc150")))
    ]
    shows = {"audits": show_audits, "estimates": show_estimates, "wrong-labels": show_wrong_labels}
    for part, results in run_jobs(measure, jobs, args).groupby("part", sort=False):
        print(f"\n{part}, in {results['seconds'].sum():.0f} s")
        table = pd.DataFrame(
            {"name": job.name, "seed": job.seed, "tuned on": job.name in TUNED_ON, **row}
            for job in results.itertuples()
            for row in job.rows
        )
        shows[part](table)


if __name__ == "__main__":
    main()
