"""Audits, the estimate without one and the wrong labels, against the true labels.

It prints the tables of docs/audit.md, and goes on where it was stopped. The models' probabilities
are kept in a folder beside --out, so with that file deleted only the simulations are run again.
Choose another --out after any change to the models.
"""

import numpy as np
import pandas as pd
from audit_models import fit_models
from data_sets import SMALL_IMAGES, TABLES, TEXTS, TUNING_TABLES, UNTUNED_TEXTS
from harness import parser, run_jobs
from joblib import Memory
from scipy import stats

from ofal_sklearn import Audit
from ofal_sklearn.evaluation.diagnostics import Diagnostics

EMBEDDED = tuple(f"{name} embedded" for name in TEXTS)
SETS = ("mnist", "cifar10", *SMALL_IMAGES, *TEXTS, *UNTUNED_TEXTS, *EMBEDDED, *TABLES)
TUNED_ON = {*TUNING_TABLES, *TEXTS, *EMBEDDED, "usps", "pneumonia"}
N_CHECKS, LEVEL = 150, 0.95
# A set's coverage from 200 audits is often this low by chance. It is then measured anew, on more.
LOW_COVERAGE, MORE_AUDITS = 0.93, 10
CLEANLAB_FILTERS = ("prune_by_noise_rate", "both", "confident_learning")
FIGURES = ("share", "precision", "recall")


def distortions(proba, rng):
    """The model; the same, far too sure; and that with 5% of rows made wrong and surest of all."""
    sharp = (proba / proba.max(1, keepdims=True)).astype(float) ** 12
    sharp /= sharp.sum(1, keepdims=True)
    misleading, rows = sharp.copy(), rng.choice(len(proba), len(proba) // 20, replace=False)
    misleading[rows] = np.eye(proba.shape[1])[(proba[rows].argmax(1) + 1) % proba.shape[1]]
    return {"The model": proba, "Overconfident": sharp, "Misleading": misleading}


def plain_width(accuracy, n, n_rows):
    """The mean width of Wilson's interval from `n` rows drawn at random, without replacement."""
    hits = np.arange(n + 1)
    chances = stats.hypergeom.pmf(hits, n_rows, round(accuracy * n_rows), n)
    pull, share = 1.96**2 / n * (n_rows - n) / (n_rows - 1), hits / n
    return chances @ (2 * np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull))


def checked(audit, y, n):
    rows = audit.ask(n)
    return audit.tell(rows, y[rows])


def true_figures(labels, y):
    right, actual, named = (pd.Series(one).value_counts() for one in (y[labels == y], y, labels))
    right = right.reindex(actual.index.union(named.index), fill_value=0)
    share = actual.reindex(right.index, fill_value=0) / len(y)
    return pd.DataFrame({"share": share, "precision": right / named, "recall": right / actual})


def class_coverage(table, truths):
    true = truths.loc[table.index].to_numpy()
    low, high = (table[[f"{one}_{end}" for one in FIGURES]].to_numpy() for end in ("low", "high"))
    is_held = (low - 1e-9 <= true) & (true <= high + 1e-9)
    return dict(zip(FIGURES, is_held.sum(0) / np.isfinite(true).sum(0), strict=True))


def simulate(proba, classes, y, seeds):
    """An audit for each seed. Some also go on until they accept something."""
    state, labels = Audit.from_proba(proba, classes, random_state=0).get_state(), proba.argmax(1)
    is_right, truths, results = classes[labels] == y, true_figures(classes[labels], y), []
    accuracy, n = is_right.mean(), min(N_CHECKS, len(y) // 2)
    plain = plain_width(accuracy, n, len(y))

    def is_kept(mask):
        return is_right[mask].sum() >= LEVEL * mask.sum()

    def is_covered(seed):
        _, low, high = checked(Audit.from_state(state | {"seed": seed}), y, n).accuracy
        return low <= accuracy <= high

    for number, seed in enumerate(seeds):
        audit, result = Audit.from_state(state | {"seed": seed}), {}
        if number % 10 == 0:
            _, low, high = checked(audit, y, n // 2).accuracy
            result["half width"] = (high - low) / plain
        _, low, high = checked(audit, y, n - audit.n_checked).accuracy
        mask = audit.promise(LEVEL).mask
        result |= {"covered": low <= accuracy <= high, "width": (high - low) / plain}
        result |= {"kept": is_kept(mask), "accepted": mask.mean()}
        if number * len(classes) < 2 * len(seeds):
            result |= class_coverage(audit.by_class, truths)
        if number % 4 == 0:
            while not mask.any() and audit.n_checked < min(4 * n, len(y) - 50):
                mask = checked(audit, y, 50).promise(LEVEL).mask
            result["kept, going on"] = is_kept(mask)
        results.append(result)
    means = pd.DataFrame(results).astype(float).mean().to_dict()
    if means["covered"] < LOW_COVERAGE:
        fresh = range(seeds.stop, seeds.stop + MORE_AUDITS * len(seeds))
        means["covered anew"] = np.mean([is_covered(seed) for seed in fresh])
    return {"accuracy": accuracy} | means


def audits(model, y, seed, n_audits):
    rng = np.random.default_rng(seed)
    for name, proba in distortions(model["proba"], rng).items():
        first = int(rng.integers(2**30))  # with the same checks, the models would share their luck
        seeds = range(first, first + n_audits)
        yield {"model": name} | simulate(proba, model["classes"], y, seeds)


def estimate(model, y):
    """The errors of the estimate, and of the plain held-out accuracy."""
    classes = model["classes"]
    accuracy = np.mean(classes[model["proba"].argmax(1)] == y)
    held_out = np.mean(classes[model["held_out_proba"].argmax(1)] == model["labels"])
    return {"estimate": Diagnostics(**model).accuracy - accuracy, "held out": held_out - accuracy}


def wrong_labels(model, flipped):
    """cleanlab gets the same labels and the same held-out probabilities."""
    from cleanlab.filter import find_label_issues

    ours, codes = Diagnostics(**model), np.searchsorted(model["classes"], model["labels"])
    listed = {
        "OFAL, both lists": np.r_[ours.suspects["row"], ours.doubtful["row"]],
        'OFAL, "look wrong" alone': ours.suspects["row"],
    }
    for rule in CLEANLAB_FILTERS:
        is_issue = find_label_issues(codes, model["held_out_proba"], filter_by=rule, n_jobs=1)
        listed[f"cleanlab, `{rule}`"] = model["labelled"][is_issue]
    for method, rows in listed.items():
        found = int(np.isin(rows, flipped).sum())
        result = {"method": method, "flipped": len(flipped), "found": found}
        f1 = 2 * found / max(len(rows) + len(flipped), 1)
        yield result | {"false alarms": len(rows) - found, "F1": f1}


def measure(args, name, seed, n_audits, network):
    fit = Memory(args.out.with_suffix(""), verbose=0).cache(fit_models)
    models = fit(name, args.data, seed, network)
    estimated = models["estimated"].items()
    return {
        "audits": list(audits(*models["audited"], seed, n_audits)),
        "estimates": [{"labels": labels} | estimate(*one) for labels, one in estimated],
        "wrong labels": [row for one in models["noisy"] for row in wrong_labels(*one)],
    }


def print_table(rows):
    """`rows` maps each row's name to its cells, by column."""
    table = pd.DataFrame(rows).T
    print("\n| | " + " | ".join(table.columns) + " |\n|" + "---|" * (table.shape[1] + 1))
    for name, cells in table.iterrows():
        print(f"| {name} | " + " | ".join(cells) + " |")


def with_spread(values):
    return f"{values.mean():.1f} ± {values.std():.1f}"


def show_audits(table):
    def shares(values):
        return f"{values.mean():.1%} ({100 * values.min():.1f})"

    def ratios(values):
        return f"{values.mean():.2f} ({values.max():.3f})"

    models = table.groupby("model", sort=False)
    rows = {
        "Accuracy's interval holds the truth": models["covered"].agg(shares),
        **{f"A class's {one} does": models[one].agg(shares) for one in FIGURES},
        "Width": models["width"].agg(ratios),
        "Width from half the checks": models["half width"].agg(ratios),
        "The promise at 0.95 is kept": models["kept"].agg(shares),
        "The same, checking 50 more until something is accepted": models["kept, going on"].agg(
            shares
        ),
        "Rows accepted": models["accepted"].agg(shares),
    }
    print_table(rows)
    for one in table.query("name == 'mnist' and model == 'The model'").itertuples():
        print(f"On MNIST, {one.accepted:.1%} of the rows are accepted.")
    for one in table[table["covered"] < LOW_COVERAGE].to_dict("records"):
        print(f"{one['name']}, {one['model']}: {one['covered']:.1%};", end=" ")
        print(f"on {MORE_AUDITS} times as many new audits, {one['covered anew']:.1%}.")
    for one in table.query("width > 1").itertuples():
        print(f"{one.name}, {one.model}: a width of {one.width:.3f}.")


def show_estimates(table):
    def points(column, is_tuned):
        part = table[table["tuned on"] == is_tuned]
        return (100 * part[column].abs()).groupby(part["labels"], sort=False).agg(with_spread)

    rows = {
        "The estimate, on the sets that it was tuned on": points("estimate", True),
        "The estimate, on the others": points("estimate", False),
        "Held-out accuracy, on those others": points("held out", False),
    }
    print_table({name: cells for name, cells in rows.items() if len(cells)})
    for worst in (table["estimate"].idxmax(), table["estimate"].idxmin()):
        name, labels, error = table.loc[worst, ["name", "labels", "estimate"]]
        print(f"Worst: {name}, {labels}: {100 * error:+.0f} points.")


def show_wrong_labels(table):
    for is_tuned, part in table.groupby("tuned on"):
        noisy, clean = (part.query(f"flipped {test} 0").groupby("method") for test in (">", "=="))
        columns = {
            "Found, of 10": noisy["found"].agg(with_spread),
            "False alarms": noisy["false alarms"].agg(with_spread),
            "F1": noisy["F1"].mean().map("{:.2f}".format),
            "False alarms with no label changed": clean["false alarms"].agg(with_spread),
        }
        print_table(pd.DataFrame(columns).T)
        print(
            f"{part['name'].nunique()} sets that the rule was {'' if is_tuned else 'not '}tuned on."
        )


def main():
    options = parser(__doc__, "audit")
    options.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    options.add_argument("--seeds", type=int, default=1, help="how many")
    options.add_argument("--first-seed", type=int, default=0, help="from 100 up for tuning")
    options.add_argument("--audits", type=int, default=200, help="for each set and model")
    options.add_argument("--network", action="store_true", help="train every model's network")
    args = options.parse_args()
    if args.small:
        args.sets, args.audits = ["diabetes"], 8
    jobs = [
        {"name": name, "seed": seed, "n_audits": args.audits, "network": args.network}
        for seed in range(args.first_seed, args.first_seed + args.seeds)
        for name in args.sets
    ]
    results = run_jobs(measure, jobs, args)
    print(f"\n{len(args.sets)} sets, in {results['seconds'].sum():.0f} s")
    shows = {"audits": show_audits, "estimates": show_estimates, "wrong labels": show_wrong_labels}
    for part, show in shows.items():
        rows = [
            {"name": job["name"], "tuned on": job["name"] in TUNED_ON} | row
            for job in results.to_dict("records")
            for row in job[part]
        ]
        if rows:
            show(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
