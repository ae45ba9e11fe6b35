import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from ofal_sklearn import TextEmbedder

TEXTS = ["my card is lost", "refund please", "thanks", "where is the parcel 42", "great"]


@pytest.fixture(scope="module")
def save_model():
    path = Path(__file__).with_name("tiny_text_model.py")
    return runpy.run_path(str(path))["save_tiny_text_model"]


@pytest.fixture(scope="module")
def tiny(save_model, tmp_path_factory):
    folder = save_model(tmp_path_factory.mktemp("model"))
    return lambda **settings: TextEmbedder(**{"backbone": folder, "cache": False} | settings)


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_every_container_gives_the_librarys_own_embeddings(tiny):
    from sentence_transformers import SentenceTransformer

    library = SentenceTransformer(str(tiny().backbone))
    expected = library.encode(TEXTS, normalize_embeddings=True)
    for X in (
        TEXTS,
        np.array(TEXTS),
        np.array(TEXTS)[:, None],
        pd.Series(TEXTS, index=[4, 4, 2, 1, 0], dtype="category"),
        pd.DataFrame({"message": TEXTS}),
        pa.table({"message": TEXTS}),
    ):
        features = tiny(batch_size=2).fit_transform(X)
        assert features.dtype == np.float32
        assert_same(features, expected)
    assert_same(tiny(prompt="please ").transform(["refund"]), tiny().transform(["please refund"]))


def test_empty_and_odd_cells_are_read_as_text(tiny):
    features = tiny().transform(["", None, np.nan, pd.NA, "  ", 42, "42", "a\ud83d", " " * 999])
    assert_same(features[[1, 2, 3, 4, 8]], features[[0] * 5])
    assert_same(features[5], features[6])
    assert_same(np.linalg.norm(features, axis=1), 1)


def test_a_long_text_is_the_mean_of_passages_from_first_to_last(tiny):
    passages = [" ".join([word] * 14) for word in ("card", "late", "refund", "great", "parcel")]
    alone, document = tiny().transform(passages), [" ".join(passages)]
    assert_same(tiny().transform(document), normalize([alone.sum(0)]))
    assert_same(tiny(max_passages=3).transform(document), normalize([alone[::2].sum(0)]))


def test_other_columns_are_passed_on(tiny, messy_table):
    table, _ = messy_table
    model = tiny().fit(table)
    assert model.text_columns_ == ["note"]
    result = model.transform(table.iloc[:3, ::-1])
    assert list(result) == list(model.get_feature_names_out())
    pd.testing.assert_frame_equal(result.iloc[:, :-24], table.iloc[:3].drop(columns="note"))
    assert_same(result.iloc[:, -24:], tiny().transform(table["note"].iloc[:3]))
    with pytest.raises(ValueError, match=r"lacks the columns \['size'\]"):
        model.transform(table.drop(columns="size"))
    with pytest.raises(ValueError, match="must be a frame"):
        model.transform(TEXTS)


def test_text_columns_are_joined(tiny):
    mail = pd.DataFrame({"subject": ["refund", None], "body": ["my card is lost", "thanks"]})
    joined = tiny(columns=["subject", "body"]).fit_transform(mail)
    assert_same(joined, tiny().transform(["refund my card is lost", "thanks"]))
    assert tiny().fit(mail).text_columns_ == ["body"]


def test_the_cache_follows_text_settings_and_weights(save_model, tmp_path, monkeypatch):
    seen, embed = [], TextEmbedder._embed
    monkeypatch.setattr(TextEmbedder, "_embed", lambda *a: seen.append(len(a[1])) or embed(*a))
    model = TextEmbedder(save_model(tmp_path / "model"), cache=tmp_path)
    first = model.transform(TEXTS * 2)
    np.testing.assert_array_equal(clone(model).transform([TEXTS[3], "new"])[0], first[3])
    clone(model).set_params(prompt="a ").transform(TEXTS)
    save_model(tmp_path / "model", seed=1)
    assert not np.allclose(model.transform(TEXTS), first[:5], atol=0.01)
    assert seen == [5, 1, 5, 5]


def test_a_fitted_folder_is_found_from_anywhere_and_never_sought_on_the_hub(
    tiny, save_model, tmp_path, monkeypatch
):
    (tmp_path / "work").mkdir()
    save_model(tmp_path / "work" / "model")
    monkeypatch.chdir(tmp_path / "work")
    model = tiny(backbone="model").fit(TEXTS)
    expected = model.transform(TEXTS)
    monkeypatch.chdir(tmp_path)
    assert_same(model.transform(TEXTS), expected)
    (tmp_path / "work").rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="work.model' is not a folder"):
        model.transform(TEXTS)
    monkeypatch.chdir(tmp_path / "moved")
    assert_same(model.transform(TEXTS), expected)


def test_it_works_quietly_in_a_pipeline_and_pickles_small(tiny, capsys):
    pipeline = make_pipeline(tiny().set_output(transform="pandas"), KNeighborsClassifier(1))
    capsys.readouterr()
    assert list(pipeline.fit(TEXTS, list("abcde")).predict(TEXTS[::-1])) == list("edcba")
    assert capsys.readouterr().err == ""
    assert pipeline[-1].feature_names_in_[-1] == "textembedder23"
    assert len(pickle.dumps(pipeline[0])) < 1000


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, "one text", r"Pass \[X\]"),
        ({}, [], "no text"),
        ({}, {"text": TEXTS}, "is a dict"),
        ({}, (text for text in TEXTS), "is a generator"),
        ({}, [1.5, 2.5], "float values"),
        ({}, [b"bytes"], "bytes values"),
        ({}, np.zeros((4, 3)), "no column of text"),
        ({"columns": "body"}, pd.DataFrame({"text": TEXTS}), r"lacks the columns \['body'\]"),
        ({"max_passages": 0}, TEXTS, "max_passages=0"),
        ({"precision": "half"}, TEXTS, "precision='half'"),
        ({"backbone": "./absent"}, TEXTS, "not a folder"),
        ({"backbone": Path(__file__).parent}, TEXTS, "could not be loaded"),
    ],
)
def test_mistakes_are_named(tiny, settings, X, message):
    with pytest.raises(ValueError, match=message):
        tiny(**settings).fit_transform(X)
