"""Each kind of input is recognised, and gets defaults that suit it."""

import numpy as np
import pandas as pd
import pytest
from torch import nn

from ofal_sklearn import OFALActiveLearner, OFALClassifier
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.encoders.embedding import EMBEDDING
from ofal_sklearn.encoders.ngrams import NGrams
from ofal_sklearn.encoders.table import TABLE
from ofal_sklearn.opinions.features import unit_length


@pytest.fixture(scope="module")
def directions():
    rng, y = np.random.default_rng(0), np.arange(200) % 4
    return unit_length(rng.normal(size=(4, 96))[y] + rng.normal(size=(200, 96))), y


def test_ngrams_by_hand():
    ngrams = NGrams(["Cat cat", "cat dog", "dog?", "?"])
    assert ngrams.words.tolist() == ["cat", "dog", "?", ""]
    rows = ngrams.transform(["CAT cat dog", "cats", "zebra", ""]).toarray()
    # Each word is in two texts, so only its count matters: 1 + log(2) against 1.
    np.testing.assert_allclose(rows[0, :3], np.array([1.693, 1, 0]) / 1.966 / 2**0.5, atol=1e-3)
    assert not rows[1, :4].any()  # an unknown word, but with the characters of a known one
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), [1, 1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda t: pd.DataFrame({"t": t})])
def test_texts_in_any_container(messy_table, quick, container):
    texts, y = container(messy_table[0]["note"].tolist()), messy_table[1]
    model = OFALClassifier(**quick).fit(texts, np.where(np.arange(240) < 6, y, None))
    assert model.score(texts, y) > 0.95
    assert set(np.ravel(model.generated_.rows)) <= set(messy_table[0]["note"])


def test_texts_without_spaces_with_gaps_and_from_no_label(quick):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    texts = ["".join(rng.choice(list(["退款坏慢迟差", "好快谢喜爱棒"][c]), 6)) for c in y]
    texts[5], texts[6] = None, ""
    learner = OFALActiveLearner(X_pool=texts, **quick)
    learner.run(lambda indices: y[indices], 4, budget=8)
    assert learner.score(texts, y) > 0.95


@pytest.mark.parametrize("telling", ["note", "size"])
def test_beside_other_columns_whichever_tells_the_class_wins(messy_table, quick, telling):
    table, y = messy_table[0][["note", "size", "age"]].copy(), messy_table[1]
    other = "size" if telling == "note" else "note"
    table[other] = np.random.default_rng(0).permutation(table[other].to_numpy())
    is_known = table[telling].notna().to_numpy()
    model = OFALClassifier(**quick).fit(table, np.where(np.arange(240) < 30, y, None))
    assert model.score(table[is_known], y[is_known]) > 0.88


def test_embeddings_are_told_from_wide_tables(directions, digits):
    X, rng = directions[0], np.random.default_rng(0)
    assert fit_encoder(X).defaults is EMBEDDING
    assert fit_encoder(pd.DataFrame(X).add_prefix("e")).defaults is EMBEDDING
    for table in (
        digits[0],
        X * rng.lognormal(size=96),
        X + 5,
        X[:, :20],
        rng.normal(size=(200, 96)),
    ):
        assert fit_encoder(table).defaults is TABLE
    beside = fit_encoder(pd.DataFrame(X).add_prefix("e").assign(age=np.arange(200))).defaults
    assert beside.families["columns"].positions == [96]


def test_one_label_a_class_is_enough_on_clustered_embeddings(directions, hide, quick):
    X, y = directions
    assert OFALClassifier(**quick).fit(X, hide(y, 4)).score(X, y) > 0.98


def test_held_out_labels_choose_between_shapes_and_textures(digits, hide, quick):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    # The class is how rough the noise is. A bright square somewhere only misleads the edges.
    textures = 0.3 + rng.normal(size=(300, 16, 16)) * np.array([0.02, 0.04, 0.08])[y, None, None]
    for image, (top, left) in zip(textures, rng.integers(10, size=(300, 2)), strict=True):
        image[top : top + 6, left : left + 6] += 0.5
    shapes = digits[0][:300].reshape(-1, 8, 8), digits[1][:300]
    for (X, truth), is_pooled in [((textures, y), True), (shapes, False)]:
        model = OFALClassifier(**quick | {"initial_steps": 90}).fit(X, hide(truth, 60))
        layers = [type(layer) for layer in model.estimator_.net_.module_]
        assert (nn.AdaptiveAvgPool2d in layers) == is_pooled
        assert model.score(X, truth) > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (3, 5, 5), (40, 7, 2)])
def test_images_of_any_size_have_features(quick, hide, shape):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).random((40, *shape)) + 3 * y.reshape(-1, *[1] * len(shape))
    assert OFALClassifier(**quick).fit(X, hide(y, 8)).score(X, y) > 0.9


def test_one_telling_column_is_found_among_many_standardised_ones(hide, quick):
    X = np.random.default_rng(0).normal(size=(300, 260))
    y = (X[:, 7] > 0).astype(int)
    assert OFALClassifier(**quick).fit(X, hide(y, 60)).score(X, y) > 0.9
