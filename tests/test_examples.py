"""Every example and benchmark runs, at a small size."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def output_of(script, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(EXAMPLES / "benchmarks")
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return output_of


def test_augment_pool_gains(run):
    before, after = map(float, re.findall(r"([\d.]+)%", run("augment_pool.py")))
    assert after > before


def test_own_networks_generate_rightly_labelled_rows(run):
    lines = re.findall(r"(\d+) rows generated, (\d+)%", run("own_networks.py"))
    assert len(lines) == 3
    assert all(int(n_rows) >= 30 and int(right) >= 70 for n_rows, right in lines)


def test_poisonous_fruit_takes_a_logarithmic_number_of_queries(run):
    lines = re.findall(r"(\d+) fruits: at most (\d+) queries", run("poisonous_fruit.py"))
    assert len(lines) == 4
    assert all(int(queries) <= np.ceil(np.log2(int(fruits))) for fruits, queries in lines)


def test_spambase_band(run, blobs, tmp_path):
    pd.DataFrame(blobs[0]).assign(label=blobs[1] == 0).to_csv(tmp_path / "table.csv", index=False)
    output = run("spambase_band.py", "table.csv", "--repeats", 2, "--ofal-repeats", 1, "--jobs", 1)
    assert output.count("band with OFAL, labels") == 2


def test_reproduce_paper(run, real_data, tmp_path):
    assert "more training only" in run("reproduce_paper.py", "--small", "--data", real_data)
    assert len(list(tmp_path.glob("results/paper/*.png"))) == 5


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("accuracy.py", "best peer"),
        ("active_learning.py", "baal BALD: labels needed"),
        ("command_line.py", "report / imports"),
        ("labelling.py", "shown as saved before kills"),
        ("paper_with_oracle.py", "entropy, together"),
        ("speed.py", "label then query, later batch"),
    ],
)
def test_benchmarks(run, script, expected):
    assert expected in run(f"benchmarks/{script}", "--small", "--jobs", 1)


def test_audit_benchmark(run, real_data):
    output = run("benchmarks/audit.py", "--small", "--jobs", 1, "--data", real_data)
    assert all(words in output for words in ("is kept", "After queries", "cleanlab"))


@pytest.mark.parametrize("part", ["tables", "oracle"])
def test_broad_benchmark(run, real_data, part):
    arguments = ["--data", real_data, "--part", part, "--sets", "credit-a", "--seeds", 0]
    output = run("benchmarks/broad.py", *arguments, "--small", "--jobs", 1)
    assert re.search(r"untuned tables.*extra trees", output, re.DOTALL)


def test_scale_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "benchmarks")
    measure = runpy.run_path(str(EXAMPLES / "benchmarks/scale.py"))["measure"]
    assert measure("200 rows", small=True)["accuracy"] > 0.8
