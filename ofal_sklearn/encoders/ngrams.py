"""Words and their character n-grams, with no download and for any language."""

import re
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import normalize

# Chinese and Japanese have no spaces, so each of their characters is a word. So is a punctuation
# mark, which tells questions and spam from the rest. The marks of Indic scripts stay in a word.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[\w\u0300-\u036f\u0900-\u0eff]+|\S")
NGRAM_SIZES = (3, 4, 5)
MAX_WORDS, MAX_NGRAMS = 10_000, 20_000
# The start of a long document tells its class, and the rest would only cost time.
MAX_CHARACTERS = 10_000


class NGrams:
    """TF-IDF of words, beside TF-IDF of the n-grams within them; each half has the same length."""

    def __init__(self, texts: Iterable[str]) -> None:
        counts, words = _count([_words(text) for text in texts])
        pieces, ngrams = _count([_ngrams(word) for word in words])
        self.words, self.word_weights = _vocabulary(counts, words, MAX_WORDS)
        self.ngrams, self.ngram_weights = _vocabulary(counts @ pieces, ngrams, MAX_NGRAMS)

    def transform(self, texts: Iterable[str]) -> sp.csr_matrix:
        """Rows of unit length, or of zeros for a text with nothing known in it."""
        counts, words = _count([_words(text) for text in texts])
        # Each distinct word is cut up once, however often it occurs.
        by_word = counts @ _count([[word] for word in words], self.words)[0]
        by_ngram = counts @ _count([_ngrams(word) for word in words], self.ngrams)[0]
        halves = [_tf_idf(by_word, self.word_weights), _tf_idf(by_ngram, self.ngram_weights)]
        return normalize(sp.hstack(halves, format="csr"))


def _words(text: str) -> list[str]:
    return WORD.findall(text[:MAX_CHARACTERS].casefold())


def _ngrams(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[at : at + n] for n in NGRAM_SIZES for at in range(len(padded) - n + 1)]


def _count(
    lists: list[list[str]], vocabulary: np.ndarray | None = None
) -> tuple[sp.csr_matrix, np.ndarray]:
    """How often each list holds each item: of ``vocabulary``, or of all that there are."""
    items = np.array(list(chain.from_iterable(lists)), dtype=object)
    if vocabulary is None:
        codes, vocabulary = pd.factorize(items)
    else:
        codes = pd.Index(vocabulary, dtype=object).get_indexer(pd.Index(items, dtype=object))
    rows = np.repeat(np.arange(len(lists)), [len(one) for one in lists])[codes >= 0]
    cells = (np.ones(len(rows), np.float32), (rows, codes[codes >= 0]))
    return sp.csr_matrix(cells, shape=(len(lists), len(vocabulary))), vocabulary


def _vocabulary(
    counts: sp.csr_matrix, items: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The items that the most texts share, and their inverse document frequencies."""
    n_texts = counts.getnnz(axis=0)
    n_shared = np.count_nonzero(n_texts > 1)
    kept = np.argsort(-n_texts, kind="stable")[: min(most, n_shared or most)]
    weights = 1 + np.log((1 + counts.shape[0]) / (1 + n_texts[kept]))
    # The empty item matches nothing, and gives even blank texts a column.
    return np.append(items[kept], ""), np.append(weights, 0).astype(np.float32)


def _tf_idf(counts: sp.csr_matrix, weights: np.ndarray) -> sp.csr_matrix:
    counts.data = (1 + np.log(counts.data)) * weights[counts.indices]
    return normalize(counts)
