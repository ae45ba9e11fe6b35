import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from ofal_sklearn.encoders.choose import fit_encoder


def test_a_messy_table_is_finite_and_comes_back_unchanged(messy_table):
    table, _ = messy_table
    encoding = fit_encoder(table)
    encoded = encoding.encode(table)
    assert encoded.abs().max() < 20
    pd.testing.assert_frame_equal(encoding.decode(encoded, table), table)


def test_moved_rows_stay_valid(messy_table):
    table, _ = messy_table
    encoding = fit_encoder(table)
    encoded = encoding.encode(table)
    moved = encoding.decode(encoded.flip(0).clamp(*encoding.bounds(encoded)), table)
    assert moved.dtypes.equals(table.dtypes)
    assert moved.isna().equals(table.isna())
    assert moved["note"].equals(table["note"])
    assert moved["colour"].tolist() == table["colour"].tolist()[::-1]
    assert moved["visits"].min() >= 0
    assert set(moved["town"].dropna()) == {"Oslo", "Lima"}


def test_an_outlier_does_not_flatten_its_column():
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[0, 0] = 1e12
    spreads = fit_encoder(X).encode(X)[1:].std(0)
    assert spreads[0] > 0.3 * spreads[1]


def test_an_unseen_category_is_no_category_and_stays_as_it_is():
    encoding = fit_encoder(pd.DataFrame({"town": ["Oslo", "Lima"]}))
    new = pd.DataFrame({"town": ["Kyiv"]})
    assert not encoding.encode(new).any()
    assert encoding.decode(encoding.encode(new), new)["town"].tolist() == ["Kyiv"]


def test_numbers_kept_as_text_are_numbers():
    numbers = np.array([[1.5], [np.nan], [3.0], [10.0]])
    text = pd.DataFrame({"a": ["1.5", " ", "3", "10"]})
    torch.testing.assert_close(fit_encoder(text).encode(text), fit_encoder(numbers).encode(numbers))


def test_text_in_a_numeric_column_is_named():
    encoding = fit_encoder(pd.DataFrame({"age": [1, 2]}))
    with pytest.raises(ValueError, match="Column 'age' of X holds 'ten'"):
        encoding.encode(pd.DataFrame({"age": [1, "ten"]}))


def test_wide_sparse_rows_stay_sparse_when_moved():
    X = sp.random_array((60, 300_000), density=1e-4, format="csr", random_state=0)
    encoding = fit_encoder(X)
    moved = encoding.decode(encoding.encode(X).flip(0), X)
    assert type(moved) is type(X)
    assert moved.min() == 0
    assert 0 < abs(moved - X).nnz <= 2 * X.nnz


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, bool])
def test_images_keep_their_dtype_and_values(dtype):
    X = np.random.default_rng(0).integers(3, size=(4, 9, 8, 3)).astype(dtype)
    encoding = fit_encoder(X)
    np.testing.assert_array_equal(encoding.decode(encoding.encode(X), X), X, strict=True)
