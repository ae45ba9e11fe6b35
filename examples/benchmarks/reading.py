"""Time the table reader against pandas.read_csv, and measure its peak memory.

    python examples/benchmarks/reading.py [--rows 1000000]

Each long table is read in a fresh process, so that the peak is its own. Linux and macOS only.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from ofal_sklearn.files.reader import read_dataset


def write_table(path, n_rows, n_numbers, n_words):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_numbers)).round(4)).add_prefix("x")
    if n_words:
        vocabulary = np.array([f"word{i}" for i in range(5_000)], dtype=object)
        table["text"] = [" ".join(row) for row in rng.choice(vocabulary, (n_rows, n_words))]
    label = np.where(np.arange(n_rows) % 4, "", rng.choice(["cat", "dog"], n_rows))
    table.assign(label=label).to_csv(path, index_label="id")


def cpu_seconds(read, path, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return statistics.median(times)


def measure(path, repeats):
    ours = cpu_seconds(read_dataset, path, repeats)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return ours, cpu_seconds(pd.read_csv, path, repeats), peak / 1e9


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n = parser.parse_args().rows
    shapes = [(40, 1_000, 0), (n // 10, 20, 0), (n, 20, 0), (n // 10, 0, 20), (n, 0, 20)]
    print("rows | numbers | words | CPU seconds | pandas | ratio | peak GB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for shape in shapes:
            in_new_process(write_table, path, *shape)
            ours, theirs, peak = in_new_process(measure, path, 15 if shape[0] == 40 else 1)
            figures = f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.1f}", f"{peak:.2f}"
            print(*(f"{number:,}" for number in shape), *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
