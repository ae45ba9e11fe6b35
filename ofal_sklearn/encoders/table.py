"""Tables as people have them: numbers, dates, categories, text and empty cells."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from pandas.api import types
from sklearn.preprocessing import FunctionTransformer
from torch import Tensor

from ofal_sklearn.data.rows import Rows, dense, in_column_order
from ofal_sklearn.encoders.base import Encoder, Rounder, cast, widened
from ofal_sklearn.encoders.columns import CategoryColumn, TextColumn, is_free_text
from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.encoders.embedding import (
    EMBEDDING,
    EMBEDDING_OR_TABLE,
    NORMALISED,
    embedding_columns,
    is_embedding,
)
from ofal_sklearn.encoders.numbers import as_numbers, from_numbers, holds_numbers, is_typed
from ofal_sklearn.encoders.scaling import ColumnScaler
from ofal_sklearn.opinions.features import ENCODED, Columns, Components, LocalWhitening
from ofal_sklearn.opinions.graph import DiffusedKernel, Graph
from ofal_sklearn.opinions.kernel import Kernel
from ofal_sklearn.opinions.linear import Linear
from ofal_sklearn.opinions.mixture import Mixture
from ofal_sklearn.opinions.naive_bayes import NaiveBayes
from ofal_sklearn.opinions.relevance import RelevanceKernel
from ofal_sklearn.opinions.trees import Trees

MAX_CODES = 64

TABLE = Defaults(
    network="mlp",
    perturbation="swaps",
    families={"components": Components(), "whitened": LocalWhitening("components")},
    opinions={
        "trees": Trees(prior=2),
        "linear": Linear(),
        "naive Bayes": NaiveBayes(),
        "relevance kernel": RelevanceKernel(),
        "kernel": Kernel("components"),
        "whitened kernel": Kernel("whitened", stretch=0.7),
        "diffused kernel": DiffusedKernel("whitened"),
        "graph": Graph("whitened"),
        "plain graph": Graph("whitened", alpha=0.95, learns_metric=False),
        "mixture": Mixture("components"),
    },
    plain_family=ENCODED,
    network_weight=0.65,
    least_network_weight=0.0,
    record_labels=1,
    graph_weight=0.4,
    graph_alpha=0.95,
    emphasis=0.0,
    evens_shares=True,
    first_kept=0.6,
    working_set=3_000,
    least_effort=0.4,
    redraws=False,
    n_rounds=4,
    initial_steps=90,
    round_steps=120,
    rounds_per_update=1,
    fit_steps=200,
    vae_steps=100,
    steps_follow_data=False,
)


class TableEncoder(Encoder):
    """The scaled numeric columns, in their order, followed by the other columns' encodings."""

    def __init__(self, sample: Rows) -> None:
        self.names = list(sample.columns) if isinstance(sample, pd.DataFrame) else None
        self.n_columns = sample.shape[1]
        self.others: dict[int, CategoryColumn | TextColumn] = {}
        # Where numbers were only a guess from some cells, later text is no mistake, just unknown.
        self.guessed: list[int] = []
        if not _is_matrix(sample):
            for position, (_, column) in enumerate(pd.DataFrame(sample).items()):
                if not holds_numbers(column):
                    kind = TextColumn if is_free_text(column) else CategoryColumn
                    self.others[position] = kind(column)
                elif not is_typed(column) or column.isna().all():
                    self.guessed.append(position)
        self.numeric = np.setdiff1d(np.arange(self.n_columns), list(self.others)).astype(int)
        numbers = self._numbers(sample)
        numeric_names = self.names and [self.names[at] for at in self.numeric]
        # Positions among the encoded columns.
        self.embedded = embedding_columns(numbers[:2_000], numeric_names)
        self.is_normalised = is_embedding(numbers[:2_000, self.embedded], NORMALISED)
        one_unit = len(self.embedded) == len(self.numeric)
        self.scaler = ColumnScaler(numbers, one_unit) if numbers.size else FunctionTransformer()
        self.whole_numbers = ((numbers == np.rint(numbers)) | np.isnan(numbers)).all(0)
        self.codes = {
            int(at): seen
            for at in np.flatnonzero(self.whole_numbers)
            if _are_codes(seen := np.unique(numbers[~np.isnan(numbers[:, at]), at]))
        }
        encoded = self._encode(sample)
        self.shape = encoded.shape[1:]
        self.low, self.high = encoded.min(0), encoded.max(0)

    @staticmethod
    def accepts(rows: Rows) -> bool:
        return bool(rows.ndim == 2)

    @property
    def defaults(self) -> Defaults:
        """A table's; an embedding's; or, with text or an embedding beside other columns, both."""
        is_embedded = self._is_text
        is_embedded[self.embedded] = True
        if not is_embedded.any():
            return TABLE
        if is_embedded.all():
            return (
                EMBEDDING_OR_TABLE if len(self.embedded) and not self.is_normalised else EMBEDDING
            )
        plain, embedded = (np.flatnonzero(one).tolist() for one in (~is_embedded, is_embedded))
        parts = {"columns": (TABLE, plain), "text": (EMBEDDING, embedded)}
        # The opinions that read every column can weigh the text against the rest within a row.
        families, opinions = dict(TABLE.families), dict(TABLE.opinions)
        for part, (kind, positions) in parts.items():
            names = {name: f"{part}: {name}" for name in kind.families} | {ENCODED: part}
            families[part] = Columns(positions=positions)
            for name, family in kind.families.items():
                families[names[name]] = replace(family, source=names[family.source])
            for name, opinion in kind.opinions.items():
                opinions[f"{part}: {name}"] = replace(opinion, features=names[opinion.features])
        return replace(TABLE, families=families, opinions=opinions)

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] != (self.n_columns,):
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on a table of "
                f"{self.n_columns} columns. Pass the same columns."
            )
        rows = in_column_order(self.names, rows)
        parts = [self.scaler.transform(self._numbers(rows))]
        parts += [kind.encode(_column(rows, position)) for position, kind in self.others.items()]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        scaled, *blocks = np.split(encoded.numpy(force=True), np.cumsum(self._widths)[:-1], axis=1)
        numbers = self.scaler.inverse_transform(scaled)
        if seeds is not None:
            numbers = self._valid_numbers(numbers, scaled, self._numbers(seeds))
        if seeds is None and not self.others and self.names is None:
            return numbers
        if isinstance(seeds, pd.DataFrame) and not self.others and seeds.dtypes.nunique() == 1:
            # One block instead of a column at a time, which matters when a walk probes a model.
            dtype = seeds.dtypes.iloc[0]
            if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
                return pd.DataFrame(cast(numbers, dtype), seeds.index, seeds.columns)
        if seeds is not None and _is_matrix(seeds):
            matrix = cast(numbers, seeds.dtype) if not self.others else dense(seeds)
            return type(seeds)(matrix) if sp.issparse(seeds) else matrix
        return self._table(numbers, blocks, seeds)

    def rounder(self, seeds: Rows, encoded: Tensor) -> Rounder:
        edges = np.cumsum([0, *self._widths])
        categories = [
            (kind, slice(start, end), kind.choices(_column(seeds, position)))
            for (position, kind), start, end in zip(
                self.others.items(), edges[1:-1], edges[2:], strict=True
            )
            if isinstance(kind, CategoryColumn)
        ]
        known, of_seeds = self._numbers(seeds), encoded.numpy(force=True)
        rounds_numbers = self.whole_numbers.any() or np.isnan(known).any()
        if not categories and not rounds_numbers:
            return lambda rows, _: rows

        # In NumPy: a date or an id needs float64, and a table's network is on the CPU anyway.
        def rounded(rows: Tensor, numbers: Tensor) -> Tensor:
            valid, at = rows.numpy(force=True).copy(), numbers.numpy(force=True)
            if rounds_numbers:
                scaled = valid[:, : edges[1]]
                cells = self.scaler.inverse_transform(scaled)
                scaled[:] = self.scaler.transform(self._valid_numbers(cells, scaled, known[at]))
            for kind, block, choices in categories:
                valid[:, block] = kind.rounded(valid[:, block], of_seeds[at, block], choices[at])
            return torch.from_numpy(valid).to(rows.device)

        return rounded

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        low, high = widened(self.low, self.high, seeds)
        fixed = torch.from_numpy(self._is_text).to(seeds.device)
        return torch.where(fixed, seeds, low), torch.where(fixed, seeds, high)

    @property
    def _is_text(self) -> np.ndarray:
        is_text = [False, *(isinstance(kind, TextColumn) for kind in self.others.values())]
        return np.repeat(is_text, self._widths)

    @property
    def _widths(self) -> list[int]:
        return [len(self.numeric), *(kind.width for kind in self.others.values())]

    def _numbers(self, rows: Rows) -> np.ndarray:
        """The numeric columns in float64, with NaN for an empty cell."""
        if _is_matrix(rows):
            return (dense(rows)[:, self.numeric] if self.others else dense(rows)).astype(float)
        frame = _as_frame(rows).iloc[:, self.numeric] if self.others else _as_frame(rows)
        if all(map(types.is_numeric_dtype, frame.dtypes)):
            return frame.to_numpy(dtype=float, na_value=np.nan)
        columns = zip(self.numeric, frame.items(), strict=True)
        return np.column_stack(
            [as_numbers(cells, at not in self.guessed) for at, (_, cells) in columns]
        )

    def _valid_numbers(
        self, numbers: np.ndarray, scaled: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        numbers = np.where(self.whole_numbers, np.rint(numbers), numbers)
        for at, seen in self.codes.items():
            numbers[:, at] = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, numbers[:, at])]
        # Scaling there and back is not exact, least of all for an outlier.
        unmoved = np.abs(scaled - self.scaler.transform(seeds)) < 1e-5
        return np.where(unmoved | np.isnan(seeds), seeds, numbers)

    def _table(self, numbers: np.ndarray, blocks: list[np.ndarray], seeds: Rows | None) -> Rows:
        seed_frame = None if seeds is None else pd.DataFrame(seeds)
        columns = {}
        for position, values in zip(self.numeric, numbers.T, strict=True):
            like = None if seed_frame is None else seed_frame.iloc[:, position]
            columns[position] = pd.Series(values) if like is None else from_numbers(values, like)
        for (position, kind), block in zip(self.others.items(), blocks, strict=True):
            like = None if seed_frame is None else seed_frame.iloc[:, position]
            columns[position] = kind.decode(block, like)
        table = pd.DataFrame(dict(sorted(columns.items())))
        if isinstance(seeds, pd.DataFrame):
            return table.set_axis(seeds.columns, axis=1).set_axis(seeds.index)
        if seeds is None and self.names is not None:
            return table.set_axis(self.names, axis=1)
        return table.to_numpy(dtype=object)


def _are_codes(seen: np.ndarray) -> bool:
    """Whether a column's few whole numbers have gaps, in which a value may mean nothing."""
    return 0 < len(seen) <= MAX_CODES and np.ptp(seen) >= len(seen)


def _is_matrix(rows: Rows) -> bool:
    return not isinstance(rows, pd.DataFrame) and rows.dtype.kind in "biuf"


def _column(rows: Rows, position: int) -> pd.Series:
    return _as_frame(rows).iloc[:, position]


def _as_frame(rows: Rows) -> pd.DataFrame:
    # Wrapping a frame in another would touch every column.
    return rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(dense(rows))
