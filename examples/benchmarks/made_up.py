"""Made-up inputs of any size. The classes take turns, so the first rows have some of each."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp


def table(n_rows, n_columns, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = rng.normal(size=(n_classes, n_columns)).astype(np.float32) * 3 / n_columns**0.5
    return centres[y] + rng.standard_normal((n_rows, n_columns), dtype=np.float32), y


def mixed_table(n_rows):
    """Twenty columns of numbers, with empty cells, and one of categories."""
    X, y = table(n_rows, 20, 4)
    towns = np.array([f"town {number}" for number in range(31)], dtype=object)
    numbers = pd.DataFrame(X).add_prefix("x").mask(X > 2.5)
    return numbers.assign(town=towns[np.arange(n_rows) % len(towns)]), y


def texts(n_rows):
    """Twelve words, about 80 characters: eight common ones, and four of the class's own."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 5
    syllables = ["".join(letters) for letters in product("bdfgklmnprst", "aeiou")]
    words = np.array(["".join(rng.choice(syllables, 3)) for _ in range(60_000)], dtype=object)
    numbers = rng.zipf(1.3, size=(n_rows, 12)) % 10_000
    numbers[:, ::3] += 10_000 * (1 + y[:, None])
    return pd.Series([" ".join(words[row]) for row in numbers], name="text"), y


def word_counts(n_rows, n_words):
    """A sparse matrix: half of a row's words are common, half are from its class's own list."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 5
    words = rng.zipf(1.3, size=(n_rows, 60)) % (n_words // 6)
    words[:, :30] += (1 + y[:, None]) * (n_words // 6)
    cells = (np.ones(words.size), (np.repeat(np.arange(n_rows), 60), words.ravel()))
    return sp.csr_matrix(cells, shape=(n_rows, n_words)), y


def images(n_rows, shape, folder):
    """Ten patterns under noise, written to a file and mapped."""
    rng = np.random.default_rng(0)
    path, block = Path(folder, "pool.npy"), 2_000
    patterns = np.kron(rng.integers(128, size=(10, 4, 4)), np.ones((shape[0] // 4,) * 2, dtype=int))
    patterns = patterns.astype(np.uint8).reshape(10, *shape[:2], *[1] * (len(shape) - 2))
    X, y = np.lib.format.open_memmap(path, "w+", np.uint8, (n_rows, *shape)), np.arange(n_rows) % 10
    for start in range(0, n_rows, block):
        part = X[start : start + block]
        part[:] = patterns[y[start : start + block]] + rng.integers(
            128, size=part.shape, dtype=np.uint8
        )
    return np.load(path, mmap_mode="r"), y
