"""All the rows and labels that an OFALActiveLearner has been given."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ofal_sklearn.data.labels import find_classes
from ofal_sklearn.data.pool import Pool
from ofal_sklearn.data.rows import Rows, check_same_columns, count, take
from ofal_sklearn.oracle_free.examples import Examples, Material


@dataclass(frozen=True)
class Knowledge:
    """The pool that is kept, the rows taught from outside it, and the caller's pool last seen."""

    pool: Pool | None = None
    taught: Examples | None = None
    seen_pool: Rows | None = None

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

    def material(self, labelled: Examples) -> Material:
        """``labelled``, with the kept pool if there is one, and else the one last seen."""
        if self.pool:
            return Material(labelled, self.pool.rows, self.pool.free)
        n_seen = 0 if self.seen_pool is None else count(self.seen_pool)
        return Material(labelled, self.seen_pool, np.arange(n_seen))

    def check_columns(self, rows: Rows) -> None:
        """Refuse rows unlike those given before."""
        for known in (self.taught, self.pool):
            if known:
                check_same_columns(known.rows, rows)
