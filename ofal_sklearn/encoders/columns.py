"""The kinds of column in a table that are not numbers: categories and free text."""

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from ofal_sklearn.encoders.ngrams import WORD, NGrams

MAX_CATEGORIES = 64
# Room for 150 classes.
TEXT_COMPONENTS = 320
FITTED_TEXTS = 10_000
# Two rows of different categories lie as far apart as two random rows do in a standardised column.
CATEGORY_WEIGHT = 1.0
TEXT_WEIGHT = 4.0


def as_text(column: pd.Series) -> np.ndarray:
    """Cells as text, with "" where empty, and 1 spelled like 1.0."""
    codes, spelled = _distinct_texts(column)
    return spelled[codes]


def _distinct_texts(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the texts, and those."""
    codes, distinct = pd.factorize(column)
    spelled = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
        for value in distinct
    ]
    return codes, np.array([*spelled, ""], dtype=object)


def is_free_text(column: pd.Series) -> bool:
    """Whether the cells are mostly distinct phrases that share some words."""
    cells = pd.Series(as_text(column.dropna()), dtype=object)
    if cells.nunique() <= max(20, min(MAX_CATEGORIES, len(cells) // 2)):
        return False
    cells = cells[:: 1 + len(cells) // 2_000]
    words = cells.map(lambda cell: [word for word in WORD.findall(cell.lower()) if word.isalpha()])
    shared_words = (words.map(set).explode().value_counts() >= 2).sum()
    return bool(words.map(len).mean() >= 3 and shared_words >= 2)


class CategoryColumn:
    """One-hot. Values seen once, such as ids, and values never seen are all zeros."""

    def __init__(self, column: pd.Series) -> None:
        text = as_text(column)
        names, first_rows, uses = np.unique(text, return_index=True, return_counts=True)
        common = np.argsort(-uses, kind="stable")[:MAX_CATEGORIES]
        if len(names) > 8:
            common = common[: max(1, np.count_nonzero(uses[common] > 1))]
        common = np.sort(common)
        self.values = column.astype(object).to_numpy()[first_rows[common]]
        self.values[pd.isna(self.values)] = None
        self.is_value = names[common] != ""
        # What never varied cannot have been learnt from, so no cell matches it.
        self.names = names[common] if len(names) > 1 else np.array([None])
        self.width = len(common)

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, spelled = _distinct_texts(column)
        places = {name: at for at, name in enumerate(self.names.tolist())}
        found = np.array([places.get(text, -1) for text in spelled])
        return ((found[:, None] == np.arange(self.width)) * CATEGORY_WEIGHT).take(codes, axis=0)

    def decode(self, encoded: np.ndarray, seeds: pd.Series | None) -> pd.Series:
        values = self.values[encoded.argmax(1)]
        if seeds is None:
            return pd.Series(values)
        moved = _has_moved(encoded, self.choices(seeds))
        return pd.Series(np.where(moved, values, seeds.astype(object)), dtype=seeds.dtype)

    def choices(self, seeds: pd.Series) -> np.ndarray:
        """A mask of the values that a cell made from each seed may take. Empty cells stay so."""
        is_allowed = self.is_value
        if isinstance(seeds.dtype, pd.CategoricalDtype):
            is_allowed = is_allowed & pd.Index(self.values).isin(seeds.cat.categories)
        return seeds.notna().to_numpy()[:, None] & is_allowed

    def rounded(self, encoded: np.ndarray, seeds: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """The encoding of what ``decode`` gives, from the encoded ``seeds`` and their choices."""
        one_hot = (encoded.argmax(1)[:, None] == np.arange(self.width)) * CATEGORY_WEIGHT
        return np.where(_has_moved(encoded, choices)[:, None], one_hot, seeds)


def _has_moved(encoded: np.ndarray, choices: np.ndarray) -> np.ndarray:
    at = np.arange(len(encoded)), encoded.argmax(1)
    return (encoded[at] > CATEGORY_WEIGHT / 2) & choices[at]


class TextColumn:
    """Words and characters, reduced to their main components. Generated rows keep their text."""

    def __init__(self, column: pd.Series) -> None:
        texts = as_text(column)[:: 1 + len(column) // FITTED_TEXTS]
        self.words = NGrams(texts)
        counts = self.words.transform(texts)
        n_components = min(TEXT_COMPONENTS, *counts.shape)
        axes = randomized_svd(counts, n_components, n_iter=2, random_state=0)[2]
        self.axes = np.ascontiguousarray(axes.T, dtype=np.float32)
        self.width = self.axes.shape[1]

    def encode(self, column: pd.Series) -> np.ndarray:
        topics = self.words.transform(as_text(column)) @ self.axes
        return TEXT_WEIGHT * topics / np.linalg.norm(topics, axis=1, keepdims=True).clip(1e-12)

    def decode(self, encoded: np.ndarray, seeds: pd.Series | None) -> pd.Series:
        return pd.Series([None] * len(encoded)) if seeds is None else seeds.reset_index(drop=True)
