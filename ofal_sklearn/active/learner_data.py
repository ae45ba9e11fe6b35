"""All the rows and labels that an OFALActiveLearner has been given."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ofal_sklearn.data.labels import find_classes
from ofal_sklearn.data.pool import Pool
from ofal_sklearn.data.rows import Rows, align_columns, count, take
from ofal_sklearn.oracle_free.examples import Examples, TrainingData


@dataclass(frozen=True)
class LearnerData:
    """The pool that is kept, the rows taught from outside it, and the caller's pool last seen.

    Each change of the labels has a number. A model notes the last that it was trained on, and
    training is due while ``n_changes`` is ahead of that. ``last_correction`` is the number of the
    last change that altered or withdrew a label, which a warm model would go on remembering.
    """

    pool: Pool | None = None
    taught: Examples | None = None
    seen_pool: Rows | None = None
    n_changes: int = 0
    last_correction: int = 0

    @property
    def kept_pool(self) -> Pool:
        """The pool, for a call that makes no sense without one."""
        if self.pool is None:
            raise ValueError(
                "This learner keeps no pool. Pass X_pool to its constructor or call add_rows; or "
                "pass the pool to each query, and answer with teach."
            )
        return self.pool

    @property
    def n_answers(self) -> int:
        return len(self.taught or ()) + (len(self.pool.answers) if self.pool else 0)

    def changed(self, is_correction: bool = False, **parts: Any) -> "LearnerData":
        """With other labels in ``parts``."""
        number = self.n_changes + 1
        last_correction = number if is_correction else self.last_correction
        return replace(self, n_changes=number, last_correction=last_correction, **parts)

    def labelled(self) -> Examples | None:
        """The taught rows, then the pool's labelled ones."""
        parts = [self.taught] if self.taught else []
        if self.pool and len(self.pool.labelled):
            parts.append(Examples(take(self.pool.rows, self.pool.labelled), self.pool.labels))
        if not parts:
            return None
        examples = reduce(add, parts)
        find_classes(examples.labels)
        return examples

    def training_data(self, labelled: Examples) -> TrainingData:
        """``labelled``, with the kept pool if there is one, and else the one last seen."""
        if self.pool:
            return TrainingData(labelled, self.pool.rows, self.pool.free)
        n_seen = 0 if self.seen_pool is None else count(self.seen_pool)
        return TrainingData(labelled, self.seen_pool, np.arange(n_seen))

    def aligned(self, rows: Rows) -> Rows:
        """``rows`` with their columns in the order of those given before; others are refused."""
        for known in (self.taught, self.pool):
            if known:
                rows = align_columns(known.rows, rows)
        return rows
