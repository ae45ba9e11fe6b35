import hashlib
import json
import struct

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from ofal_sklearn.files import fingerprints
from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.files.spelling import tidy

TEXTS = st.text('aZ1.0 ",[]\\\n\t\x7f\xa0é\u0308\U0001f600', max_size=6)
QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=25)


@QUICK
@given(st.lists(st.tuples(TEXTS, TEXTS | st.just(np.nan)), min_size=1, max_size=9))
def test_a_row_is_hashed_as_its_numbers_and_a_json_list(rows):
    """That is what projects have stored."""
    X = pd.DataFrame(rows, columns=["a", "b"], dtype=object).assign(n=2.0)
    contents = (struct.pack("<d", 2) + json.dumps(row).encode() for row in rows)
    expected = [hashlib.blake2b(content, digest_size=8).hexdigest() for content in contents]
    assert fingerprints.fingerprint_table(X) == expected


def test_chunks_do_not_change_the_hashes(monkeypatch):
    X = pd.DataFrame({"text": list("abcde"), "n": np.arange(5.0)})
    whole = fingerprints.fingerprint_table(X)
    monkeypatch.setattr(fingerprints, "_VALUES_PER_CHUNK", 3)
    monkeypatch.setattr(fingerprints, "_TEXTS_PER_CHUNK", 2)
    assert fingerprints.fingerprint_table(X) == whole


@QUICK
@given(st.lists(TEXTS, min_size=8, max_size=20))
def test_free_text_is_tidied_before_it_is_hashed(texts):
    schema = read_dataset(pd.DataFrame({"text": ["my card is lost"]})).schema
    data = read_dataset(pd.DataFrame({"text": texts}), like=schema)
    assert list(data.X["text"]) == list(map(tidy, texts))
