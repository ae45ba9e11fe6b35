"""One offline HTML page on a model: how right it is, where it errs, and what to do next.

It is written from what a project has stored, and needs neither the model nor its libraries.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
import pandas as pd

from ofal_sklearn.data.images import open_image
from ofal_sklearn.evaluation.advice import Advice, Batch, advise
from ofal_sklearn.evaluation.audit import Audit
from ofal_sklearn.evaluation.diagnostics import Diagnostics
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.pages.rendering import data_uri, write_page
from ofal_sklearn.pages.report_facts import diagnose
from ofal_sklearn.pages.rows import RowViews

if TYPE_CHECKING:
    from ofal_sklearn.active.ofal_learner import OFALActiveLearner

# With fewer checks an audit's interval says less than the estimate does.
FEWEST_CHECKS = 20
N_CONFUSIONS, MAX_SUSPECTS = 6, 50
PICTURE_SIDE, PAIR_SIDE = 480, 160
NO_MODEL = Advice(True, "More labels will pay.", "A model takes labels of two classes or more.")


def write_report(
    out: str | os.PathLike[str] | TextIO,
    dataset: Dataset,
    *,
    labels: Mapping[int, Any],
    proba: np.ndarray | None,
    classes: Sequence[Any],
    facts: Mapping[str, Any],
    audit: Audit | None = None,
    audit_is_current: bool = False,
    project_name: str = "PROJECT",
    comparison: pd.DataFrame | None = None,
) -> None:
    """Write the report.

    Parameters
    ----------
    out : path or text stream
    dataset : Dataset
    labels : mapping
        The answer of each row that has one, with None for "cannot tell".
    proba, classes : array or None, and sequence
        The model's probabilities for every row and their columns' names; None without a model.
    facts : mapping
        From :func:`~ofal_sklearn.pages.report_facts.gather`.
    audit : Audit, optional
    audit_is_current : bool
        Whether the audit is of this model, and not of an earlier one.
    project_name : str
        For the commands on the page.
    comparison : DataFrame, optional
        From :func:`compare_on`.
    """
    views = RowViews(dataset)
    given = pd.Series(list(labels.values()), dtype=object).dropna()
    guesses, diagnostics = np.array([], dtype=object), None
    if proba is not None:
        guesses = np.delete(np.array(classes, dtype=object)[proba.argmax(1)], list(labels))
        diagnostics = diagnose(facts, proba, classes, labels)
    is_audited = audit is not None and audit.n_checked - audit.n_cannot_tell >= FEWEST_CHECKS
    judge = audit if is_audited and audit_is_current else diagnostics
    by_class = pd.DataFrame() if judge is None else judge.by_class
    headline, batches = _headline(judge, by_class), [Batch(**one) for one in facts["batches"]]
    advice = NO_MODEL if diagnostics is None else diagnostics.advice
    if headline and judge is audit and len(guesses):
        # An audit sees what the model cannot: its blind spots, and classes that it lacks.
        n_labels = given.value_counts().reindex(by_class.index, fill_value=0)
        measured = by_class.assign(n_labels=n_labels)
        advice = advise(headline["value"], headline["baseline"], measured, batches)

    def command(*words: str) -> str:
        return shlex.join(["ofal", words[0], project_name, *words[1:]])

    write_page(
        out,
        "report.html",
        title=dataset.path.resolve().name,
        command=command,
        n_rows=len(dataset),
        n_labels=len(given),
        n_cannot_tell=len(labels) - len(given),
        n_free=len(dataset) - len(labels),
        headline=headline,
        is_too_early=diagnostics is None or diagnostics.is_too_early,
        audit=audit,
        audit_is_current=audit_is_current,
        advice=advice,
        batches=batches,
        classes=_class_rows(given, guesses, by_class),
        confusions=[] if judge is None else judge.confusions.head(N_CONFUSIONS).to_dict("records"),
        suspects=diagnostics and _show_labels(views, diagnostics.suspects),
        doubtful=diagnostics and _show_labels(views, diagnostics.doubtful),
        opinions=sorted(facts.get("opinions", []), key=lambda one: -one["weight"]),
        methods=[] if comparison is None else comparison.reset_index().to_dict("records"),
        verdict=None if comparison is None else verdict(comparison),
        pairs=[_show_pair(views, pair, classes) for pair in facts.get("pairs", [])],
        has_pictures=views.has_pictures,
    )


def _headline(judge: Audit | Diagnostics | None, by_class: pd.DataFrame) -> dict[str, Any] | None:
    if judge is None or by_class["share"].isna().all():
        return None
    shown = {"commonest": by_class["share"].idxmax(), "baseline": by_class["share"].max()}
    if isinstance(judge, Audit):
        return shown | judge.accuracy._asdict() | {"promise": judge.promise()}
    return shown | {"value": judge.accuracy, "promise": None}


def _class_rows(given: pd.Series, guesses: np.ndarray, by_class: pd.DataFrame) -> list[dict]:
    """The weakest classes first, with None for what is unknown."""
    counts = {"users": given.value_counts(), "models": pd.Series(guesses).value_counts()}
    table = pd.concat([pd.DataFrame(counts), by_class], axis=1)
    figures = [name + end for name in ("precision", "recall") for end in ("", "_low", "_high")]
    table = table[list(counts)].fillna(0).astype(int).join(table.reindex(columns=figures))
    table = table.sort_values(["recall", "users"], kind="stable").rename_axis("name").reset_index()
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _show(views: RowViews, row: int, side: int) -> dict[str, Any]:
    picture = data_uri(views.picture(row, side), side) if views.has_pictures else None
    return views.view(row) | {"picture": picture}


def _show_labels(views: RowViews, table: pd.DataFrame) -> dict[str, Any] | None:
    first = table.head(MAX_SUSPECTS).to_dict("records")
    rows = [one | _show(views, one["row"], PICTURE_SIDE) for one in first]
    return {"n": len(table), "rows": rows} if rows else None


def _show_pair(views: RowViews, pair: dict[str, Any], classes: Sequence[Any]) -> dict[str, Any]:
    shown = pair | {"label": classes[pair["column"]]}
    if "rows" in pair:
        return shown | {"both": [_show(views, row, PAIR_SIDE) for row in pair["rows"]]}
    if "pixels" in pair:
        value_range: Any = views.dataset.schema.value_range
        pictures = [open_image(image, value_range, PAIR_SIDE) for image in pair["pixels"]]
        return shown | {"both": [{"picture": data_uri(one, PAIR_SIDE)} for one in pictures]}
    return shown


def compare_on(learner: "OFALActiveLearner", verbose: bool = False) -> pd.DataFrame:
    """:func:`compare` on the learner's pool, labels and settings. It trains fifteen networks."""
    from sklearn.base import clone

    from ofal_sklearn.evaluation.comparison import compare
    from ofal_sklearn.oracle_free.classifier import OFALClassifier

    table = learner.transduce()
    labels = table["label"].where(table["source"] == "user")
    model, settings = OFALClassifier(), learner.get_params(deep=False)
    model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params()})
    model.set_params(estimator=clone(learner.estimator), verbose=False)
    return compare(learner.X_pool, labels, estimator=model, unlabelled=None, verbose=verbose)


def verdict(comparison: pd.DataFrame) -> str:
    """The result of :func:`compare` as plain sentences, each with its interval."""
    from ofal_sklearn.evaluation.comparison import BETTER, LABELS_ONLY, OFAL, WORSE

    wording = {BETTER: "It is better than", WORSE: "It is worse than"}

    def against(row: Any, name: str) -> str:
        # The sign test can overrule an interval that leaves out zero.
        is_overruled = row["verdict"] not in wording and row["gain_low"] * row["gain_high"] > 0
        caveat = ", but on too few rows to be sure" if is_overruled else ""
        return (
            f"{wording.get(row['verdict'], 'There is no clear difference from')} {name}: "
            f"{100 * row['gain']:+.1f} points (95% interval {100 * row['gain_low']:+.1f} to "
            f"{100 * row['gain_high']:+.1f}){caveat}."
        )

    ours, others = comparison.loc[OFAL], comparison.drop(index=OFAL)
    best = others["accuracy"].idxmax()
    sentences = [
        f"OFAL got {ours['accuracy']:.1%} of your {ours['n_scored']:,.0f} labels right when they "
        "were held out.",
        against(comparison.loc[LABELS_ONLY], "the same model on the labels alone"),
    ]
    if best != LABELS_ONLY:
        sentences.append(against(others.loc[best], f"the best other method, {best}"))
    return " ".join(sentences)
