"""How right are a model's labels? Check a few, drawn with known chances, and measure."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.labels import merge_labels, read_partial_labels
from ofal_sklearn.evaluation.audit_design import draw, stratify
from ofal_sklearn.evaluation.audit_forecast import more_checks
from ofal_sklearn.evaluation.audit_promise import Promise, accept
from ofal_sklearn.evaluation.audit_results import CANNOT_TELL, Checks
from ofal_sklearn.evaluation.intervals import Interval, Sample

_PENDING = -2
_ARRAYS = ("codes", "uncertainty", "order", "strata", "allocation", "asked", "draws", "told")


class Audit:
    """Measure how right a model's labels are, from answers for a few rows drawn at random.

    The audit freezes the model's labels for `X_pool` and keeps neither the model nor the rows. It
    speaks for those labels alone, whatever the model is taught later; answers from an audit may
    therefore be taught too. Whoever answers must not see the model's label.

    Parameters
    ----------
    model : fitted classifier with ``predict_proba``
        Its probabilities steer the checks, and need not be calibrated.
    X_pool : rows that the model takes
    random_state : int, RandomState, Generator or None, default=None

    Examples
    --------
    >>> audit = Audit(model, X_pool, random_state=0)  # doctest: +SKIP
    >>> indices = audit.ask(150)  # doctest: +SKIP
    >>> audit.tell(indices, answers).accuracy  # doctest: +SKIP
    """

    def __init__(self, model: Any, X_pool: Any, random_state: Any = None) -> None:
        if not hasattr(model, "predict_proba"):
            raise TypeError(
                f"{type(model).__name__} has no predict_proba, which an audit needs. Wrap it in "
                "CalibratedClassifierCV, or pass probabilities to Audit.from_proba."
            )
        proba = _read_proba(model.predict_proba(X_pool))
        if _may_have_threshold(model):
            labels = np.asarray(model.predict(X_pool))
            classes = pd.Index(np.asarray(getattr(model, "classes_", np.unique(labels))))
            codes = classes.get_indexer(labels)
        else:
            classes = pd.Index(np.asarray(getattr(model, "classes_", range(proba.shape[1]))))
            codes = proba.argmax(1)
        if (codes < 0).any():
            raise ValueError("The model predicts labels that are not among its classes_.")
        self._freeze(proba, classes.tolist(), codes, np.arange(len(proba)), random_state)

    @classmethod
    def from_proba(
        cls, proba: Any, classes: Any, *, rows: Any = None, random_state: Any = None
    ) -> Self:
        """An audit of the likeliest class in each row of `proba`, whose columns are `classes`.

        With `rows`, it speaks only for the rows at those positions.
        """
        proba, classes = _read_proba(proba), np.asarray(classes).tolist()
        if len(classes) != proba.shape[1]:
            raise ValueError(f"proba has {proba.shape[1]} columns for {len(classes)} classes.")
        rows = np.arange(len(proba)) if rows is None else np.unique(_positions(rows, len(proba)))
        if not len(rows):
            raise ValueError("There is no row to audit: every row has an answer.")
        columns, distinct = pd.factorize(np.array(classes, dtype=object))
        audit = cls.__new__(cls)
        audit._freeze(proba, distinct.tolist(), columns[proba.argmax(1)], rows, random_state)
        return audit

    def _freeze(
        self, proba: np.ndarray, classes: list, codes: np.ndarray, rows: np.ndarray, seed: Any
    ) -> None:
        if isinstance(seed, np.random.RandomState):  # which default_rng takes from NumPy 2.2 on
            seed = seed.randint(2**31)
        rng = np.random.default_rng(seed)
        self._seed = int(rng.integers(2**31))
        self._classes, self._codes = classes, codes.astype(np.int32)
        # The other classes' sum still ranks rows whose top probability has been rounded to 1.
        is_other = np.arange(proba.shape[1]) != proba.argmax(1)[:, None]
        self._uncertainty = (proba.sum(1, where=is_other) / proba.sum(1)).astype(np.float32)
        rows = rng.permutation(rows)
        self._order = rows[np.argsort(self._uncertainty[rows], kind="stable")]
        self._strata, self._allocation = stratify(self._order, self._codes, self._uncertainty)
        # For each asked row: its position, the call of `ask` that drew it, and its answer's code.
        self._asked, self._draws, self._told = np.zeros((3, 0), dtype=np.int64)

    def ask(self, n: int = 150) -> np.ndarray:
        """The positions of `n` more rows to check, or of all that are left.

        They come in random order, so answering only the first few is a smaller audit. A row that
        is passed over for a later one counts as "cannot tell" until it is answered.
        """
        check_count("n", n, minimum=0)
        rng = np.random.default_rng([self._seed, len(self._asked)])
        rows = draw(self._strata, self._allocation, self._asked, n, rng)
        self._draws = np.r_[self._draws, np.full(len(rows), len(self._asked))]
        self._told = np.r_[self._told, np.full(len(rows), _PENDING)]
        self._asked = np.r_[self._asked, rows]
        return rows

    def tell(self, indices: Any, answers: Any) -> Self:
        """Give the true classes of asked rows; None or NaN means "cannot tell".

        An answer may be a class that the model does not know. A second answer replaces the first.
        """
        places = self._places(indices)
        answers = [answers] if answers is None or np.isscalar(answers) else answers
        if not len(places) and not len(answers):
            return self
        is_known, labels = read_partial_labels(answers, len(places), None, "answers")
        merge_labels(self.classes, labels, "answers, beside the model's classes,")
        # Unless the model has such a class, -1 means "no label", as it does in `fit`.
        named = [label for label in labels.tolist() if label not in (-1, "-1")]
        classes = list(dict.fromkeys([*self._classes, *named]))
        numbers = {name: code for code, name in enumerate(classes)}
        told = self._told.copy()
        codes = np.full(len(places), CANNOT_TELL)
        codes[is_known] = [numbers.get(label, CANNOT_TELL) for label in labels.tolist()]
        told[places] = codes
        self._classes, self._told = classes, told
        return self

    def forget(self, indices: Any) -> Self:
        """Withdraw the answers for these rows, which are then pending again."""
        told = self._told.copy()
        told[self._places(indices)] = _PENDING
        self._told = told
        return self

    def renamed(self, names: Mapping[Any, Any]) -> Self:
        """A copy in which classes have the new `names`; two that get the same name are merged."""
        new = np.array([names.get(name, name) for name in self._classes], dtype=object)
        codes, classes = pd.factorize(new)
        told = np.where(self._told < 0, self._told, codes[self._told.clip(0)])
        changes = {"classes": classes.tolist(), "codes": codes[self._codes], "told": told}
        return self.from_state(self.get_state() | changes)

    @property
    def accuracy(self) -> Interval:
        """The share of right labels: ``value``, and the 95% interval ``low`` to ``high``.

        The interval allows for every "cannot tell" being wrong, or right.
        """
        return self._checks().accuracy()

    @property
    def baseline(self) -> Interval:
        """The accuracy of always guessing the commonest class."""
        shares = self.by_class[["share", "share_low", "share_high"]]
        return Interval(*shares.max().tolist())

    @property
    def by_class(self) -> pd.DataFrame:
        """Each class's true ``share``, ``precision`` and ``recall``, with 95% intervals.

        The intervals are in ``share_low``, ``share_high`` and so on. ``n_checked`` counts the
        answers of that class. A value is NaN where the checks say nothing about it.
        """
        return self._checks().by_class()

    @property
    def confusions(self) -> pd.DataFrame:
        """The ``share`` of rows that are ``actual`` but labelled ``predicted``, largest first."""
        return self._checks().confusions()

    def accepted(self, level: float = 0.95) -> np.ndarray:
        """A mask of the most rows that, together, are at least `level` right, with 90% confidence.

        If nothing can be promised, the mask is all False, and a warning says about how many more
        checks that would take.
        """
        promise = self.promise(level)
        if not promise.mask.any():
            warnings.warn(promise.text, stacklevel=2)
        return promise.mask

    def promise(self, level: float = 0.95) -> Promise:
        """:meth:`accepted` without its warning: ``mask``, ``more_checks`` and ``text``."""
        check_range("level", level, 0, 1)
        counted = self._is_counted()
        rows, order = self._asked[counted], self._order
        is_checked, is_wrong, mask = np.zeros((3, len(self._codes)), dtype=bool)
        is_checked[rows], is_wrong[rows] = True, self._told[counted] != self._codes[rows]
        is_checked, is_wrong, strata = is_checked[order], is_wrong[order], self._strata[order]
        mask[order] = accept(strata, is_checked, is_wrong, level)
        rate = (self._allocation * self.n_rows / np.bincount(strata)).min()
        forecast = partial(more_checks, is_checked, is_wrong, rate, level)
        return Promise(level, mask, self.n_rows, forecast)

    @property
    def classes(self) -> np.ndarray:
        """The model's classes, then any that only answers have named."""
        return pd.Index(self._classes).to_numpy()

    @property
    def labels(self) -> np.ndarray:
        """The model's label for each row, as frozen."""
        return self.classes[self._codes]

    @property
    def confidence(self) -> np.ndarray:
        """The model's top probability for each row, as frozen."""
        return 1 - self._uncertainty

    @property
    def asked(self) -> np.ndarray:
        """The positions of all rows drawn so far."""
        return self._asked.copy()

    @property
    def pending(self) -> np.ndarray:
        """The positions of the rows that were drawn and have no answer."""
        return self._asked[self._told == _PENDING]

    @property
    def answers(self) -> pd.Series:
        """The answers by position, with None for "cannot tell"."""
        is_told, names = self._told != _PENDING, np.array([*self._classes, None], dtype=object)
        return pd.Series(names[self._told[is_told]], self._asked[is_told], dtype=object)

    @property
    def n_rows(self) -> int:
        """How many rows the audit speaks for."""
        return len(self._order)

    @property
    def n_checked(self) -> int:
        """How many rows have an answer, "cannot tell" included."""
        return int((self._told != _PENDING).sum())

    @property
    def n_cannot_tell(self) -> int:
        """How many answers are "cannot tell"."""
        return int((self._told == CANNOT_TELL).sum())

    @property
    def n_skipped(self) -> int:
        """How many rows were passed over for later ones."""
        return int(self._is_counted().sum()) - self.n_checked

    def get_state(self) -> dict[str, Any]:
        """All that the audit holds, as numeric arrays and JSON values."""
        return {name: getattr(self, f"_{name}") for name in ("seed", "classes", *_ARRAYS)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The audit that :meth:`get_state` described."""
        audit = cls.__new__(cls)
        audit.__setstate__(state)
        return audit

    def __getstate__(self) -> dict[str, Any]:
        return self.get_state()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._seed, self._classes = int(state["seed"]), list(state["classes"])
        for name in _ARRAYS:
            setattr(self, f"_{name}", np.asarray(state[name]))

    def __repr__(self) -> str:
        return f"<Audit of {self.n_rows:,} rows, {self.n_checked:,} checked: {self.accuracy}>"

    def _places(self, indices: Any) -> np.ndarray:
        rows = _positions(indices, len(self._codes))
        places = pd.Index(self._asked).get_indexer(rows)
        if (places < 0).any():
            raise ValueError(
                f"Row {rows[places < 0][0]} was not drawn by ask. Only rows drawn with known "
                "chances can measure the rest; pass positions that ask gave."
            )
        return places

    def _is_counted(self) -> np.ndarray:
        """The answered rows, and those passed over: people skip the hard rows, not random ones."""
        told, last = np.flatnonzero(self._told != _PENDING), np.full(len(self._told), -1)
        np.maximum.at(last, self._draws[told], told)
        return np.arange(len(last)) <= last[self._draws]

    def _checks(self) -> Checks:
        counted = self._is_counted()
        rows, actual = self._asked[counted], self._told[counted].clip(CANNOT_TELL)
        shape = len(self._allocation), len(self._classes)
        cells = np.ravel_multi_index((self._strata[self._order], self._codes[self._order]), shape)
        sizes = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        sample = Sample(self._strata[rows], sizes.sum(1), actual == CANNOT_TELL)
        return Checks(self.classes, sample, sizes, self._codes[rows], actual)


def _may_have_threshold(model: Any) -> bool:
    """Ours predict the likeliest class, which spares a second pass over the pool."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    if getattr(last, "predictor_", None) is None:
        return hasattr(model, "predict")
    return not last.predict.__module__.startswith("ofal_sklearn.")


def _read_proba(proba: Any) -> np.ndarray:
    proba = np.asarray(proba)
    if proba.ndim != 2 or not proba.size or proba.dtype.kind not in "biuf":
        raise ValueError(
            f"The probabilities have shape {proba.shape} and dtype {proba.dtype}. An audit needs "
            "a number for each row and class, and at least one row."
        )
    is_valid = (proba.min(1) >= 0) & (np.abs(proba.sum(1) - 1) < 0.05)
    if not is_valid.all():
        raise ValueError(
            f"The probabilities of row {is_valid.argmin()} are negative, NaN, or do not add up to "
            "1. Pass probabilities, not logits or scores."
        )
    return proba


def _positions(indices: Any, n_rows: int) -> np.ndarray:
    rows = np.atleast_1d(np.asarray(indices))
    if not rows.size:
        return np.zeros(0, dtype=np.int64)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"Pass rows as positions, whole numbers from 0 to {n_rows - 1}.")
    return rows.astype(np.int64)
