"""Damaged files give a data set or a DataFileError. OFAL_FUZZ sets how many of each are tried."""

import os
import random

import numpy as np
import pandas as pd
import pytest

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset

N_FILES = int(os.environ.get("OFAL_FUZZ", "60"))
SAMPLES = {
    "a.csv": 'id,x,day,at,text,label\na,1.5,2024-03-01,6:00,"my, card is lost",A\n'
    "b,1.234,15/03/2024,7:30,what is the fee,\nc,,1 Mar 2024,,no more pins,NA\nTotal,2.7,,,,\n",
    "b.csv": "Title\n\nx;y;label\n1,5;1.200,5;1\n;;\n(2,5);7%;-1\n",
    "c.csv": "x\n1\n2\n",
    "a.jsonl": '{"id": 1, "x": 1.5, "m": {"d": "2024-03-01"}, "label": ["a"]}\n{"t": "b"}\n',
}
PIECES = [
    *",;|\t\n\r\"'.-:/[]{}0 \0\ufeff\x85é٣²",
    *("1e999", "inf", "NA", "null", "label", "id", "99/99/9999", "0000-00-00", "9999-12-31 25:61"),
    *("average", "9" * 400, "1,000", "\\ud83d", "\n\n", "1 days 1:00", "+01:00", "PT1H", "true"),
]


def mutate(text, rng):
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at]
            + rng.choice(["", rng.choice(PIECES)])
            + text[at + rng.choice([0, 1, 3, 20]) :]
        )
    return text


def check(path):
    try:
        data = read_dataset(path)
    except DataFileError as error:
        message = str(error)
    else:
        assert len(data.X) == len(data.y) == len(data.ids) == len(data.cells) > 0
        assert not np.isinf(data.X.select_dtypes("number").to_numpy()).any()
        message = data.notes[0]
    assert path.name in message


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_edited_text_is_read_or_refused(tmp_path, name):
    rng = random.Random(0)
    for _ in range(N_FILES):
        (tmp_path / name).write_bytes(mutate(SAMPLES[name], rng).encode())
        check(tmp_path / name)


def test_damaged_parquet_is_read_or_refused(tmp_path):
    table = pd.DataFrame({"x": [1.5, 2], "t": pd.to_datetime([0, 9]), "label": ["é", None]})
    rng, content = random.Random(0), table.to_parquet(compression=None)
    for _ in range(N_FILES):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] = rng.randrange(256)
        (tmp_path / "a.parquet").write_bytes(damaged)
        check(tmp_path / "a.parquet")
