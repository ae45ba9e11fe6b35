"""CPU time, size and peak memory of saving and loading: `python examples/benchmarks/saving.py`."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from ofal_sklearn import OFALActiveLearner, load, save


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(folder):
    rng, path = np.random.default_rng(0), folder / "model.ofal"
    X, y = load_digits(return_X_y=True)
    trained = OFALActiveLearner(X_pool=X, random_state=0).label(range(50), y[:50])
    table = pd.DataFrame(rng.normal(size=(200_000, 10)))
    table["text"] = [f"the words of row {row}" for row in range(len(table))]
    table["day"] = pd.date_range("2020", periods=len(table), freq="min", tz="Europe/Berlin")
    np.save(folder / "pool.npy", np.ones((500_000, 28, 28), np.uint8))
    mapped = OFALActiveLearner(X_pool=np.load(folder / "pool.npy", mmap_mode="r"))

    save(trained, path)  # the first call imports
    models = {"digits, 50 labels": trained, "200,000 rows": OFALActiveLearner(X_pool=table)}
    for name, model in (models | {"mapped images": mapped}).items():
        saving, loading = seconds(lambda m=model: save(m, path)), seconds(lambda: load(path))
        print(
            f"{name}: {path.stat().st_size / 1e6:.1f} MB, save {saving:.2f} s, load {loading:.2f} s"
        )
    for name, call in {
        "save": lambda: save(mapped, path),
        "load": lambda: load(path),
        "add_rows": lambda: mapped.add_rows(np.ones((10, 28, 28), np.uint8)),
    }.items():
        print(f"mapped images, {name}: at most {megabytes(call):.0f} MB allocated")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
