import hashlib
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from timm.models._hub import save_for_hf

from ofal_sklearn.encoders import image_embedder as embedder
from ofal_sklearn.encoders.feature_cache import FeatureCache
from ofal_sklearn.encoders.image_embedder import ImageEmbedder

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 20, 24, 3), dtype=np.uint8)


def tiny(**overrides):
    settings = {"backbone": "test_vit", "image_size": 32, "pretrained": False, "cache": False}
    # A GPU's convolutions round to ten bits, differently for each batch size.
    return ImageEmbedder(**settings | {"device": "cpu"} | overrides)


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{i}.png" for i in range(len(PIXELS))]
    for path, pixels in zip(paths, PIXELS, strict=True):
        Image.fromarray(pixels).save(path)
    return paths


@pytest.fixture
def embedded_batches(monkeypatch):
    """The number of images in each batch that reaches the backbone."""
    sizes, embed = [], ImageEmbedder._embed

    def counting(self, images, value_range):
        sizes.append(len(images))
        return embed(self, images, value_range)

    monkeypatch.setattr(ImageEmbedder, "_embed", counting)
    return sizes


def test_every_container_gives_the_same_features(files):
    expected = tiny().fit_transform(PIXELS)
    assert expected.shape == (5, 64)
    assert expected.dtype == np.float32
    assert len(np.unique(expected, axis=0)) == 5
    for X in (
        files,
        np.array([str(path) for path in files]),
        pd.Series(files, index=[4, 4, 2, 1, 0]),
        pd.DataFrame({"file": files}),
        [Image.fromarray(pixels) for pixels in PIXELS],
        PIXELS / 255,
        torch.tensor(PIXELS).permute(0, 3, 1, 2),
    ):
        np.testing.assert_allclose(tiny().fit_transform(X), expected, atol=1e-5)


@pytest.mark.parametrize("backbone", ["test_vit", "test_resnet"])
def test_batch_size_changes_nothing_among_mixed_sizes(backbone, files, embedded_batches):
    X = [PIXELS[0, :9], PIXELS[1, ..., 0], files[2], Image.new("P", (70, 3)), PIXELS[4]]
    whole = tiny(backbone=backbone).fit_transform(X)
    np.testing.assert_allclose(tiny(backbone=backbone, batch_size=2).transform(X), whole, atol=1e-5)
    assert embedded_batches == [5, 2, 2, 1]


def test_the_fitted_scale_applies_to_a_dark_image_alone():
    X = np.stack([PIXELS[0], PIXELS[1] // 16])
    model = tiny().fit(X)
    np.testing.assert_allclose(model.transform(X[1:]), model.transform(X)[1:], atol=1e-5)


def test_the_cache_follows_content_and_settings(files, tmp_path, embedded_batches):
    model = tiny(cache=tmp_path / "cache")
    first = model.fit_transform(files)
    renamed = shutil.copy(files[0], tmp_path / "renamed.png")
    np.testing.assert_array_equal(clone(model).transform([files[3], renamed]), first[[3, 0]])
    assert embedded_batches == [5]

    Image.fromarray(255 - PIXELS[1]).save(files[1])
    assert not np.allclose(model.transform(files)[1], first[1])
    clone(model).set_params(image_size=48).transform(files)
    clone(model).set_params(backbone="test_resnet").transform(files)
    assert embedded_batches == [5, 1, 5, 5]


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png"])
def test_features_cached_by_the_first_release_are_found(tmp_path, name):
    files = [tmp_path / name]
    Image.fromarray(PIXELS[0]).save(files[0])
    content = hashlib.sha256(files[0].read_bytes()).digest()
    key = hashlib.sha256(b"1 vit_small_patch14_dinov2.lvd142m pretrained 112" + content).digest()
    FeatureCache(tmp_path).write({key: np.arange(384)})
    assert ImageEmbedder(cache=tmp_path).transform(files[:1]).tolist() == [list(range(384))]


def test_a_deep_file_is_cached_with_the_range_it_was_read_in(tmp_path):
    Image.fromarray(PIXELS[0, ..., 0].astype(np.uint16) * 4).save(tmp_path / "deep.png")
    dark, bright = (
        tiny(cache=tmp_path, value_range=(0, white)).transform([tmp_path / "deep.png"])
        for white in (65535, 1023)
    )
    assert not np.allclose(dark, bright, atol=0.01)


def save_backbone(folder, seed, **arguments):
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = timm.create_model("vit_small_patch14_dinov2.lvd142m", depth=1, **arguments)
    save_for_hf(network, folder, model_args={"depth": 1, **arguments}, safe_serialization=True)


def test_each_saved_backbone_has_its_own_features(tmp_path, monkeypatch):
    model = tiny(backbone="local-dir:net", pretrained=True, image_size=28, cache=tmp_path / "cache")
    features = []
    for seed, (parent, side) in enumerate([("a", 518), ("b", 56), ("b", 56)]):
        save_backbone(tmp_path / parent / "net", seed, img_size=side)
        monkeypatch.chdir(tmp_path / parent)
        features.append(model.transform(PIXELS[:1])[0])
    assert np.unique(features, axis=0).shape == (3, 384)
    model.fit(PIXELS)
    monkeypatch.chdir(tmp_path / "a")
    np.testing.assert_array_equal(model.transform(PIXELS[:1])[0], features[-1])


def test_bfloat16_features_are_close_and_never_served_as_exact(tmp_path, monkeypatch):
    monkeypatch.setattr("ofal_sklearn.encoders.embedder.MIN_ROWS_FOR_BFLOAT16", 5)
    monkeypatch.setattr("ofal_sklearn.encoders.embedder.has_fast_bfloat16", lambda device: True)
    exact = tiny(precision="float32").transform(PIXELS)
    rounded = tiny(cache=tmp_path).transform(PIXELS)
    assert 0 < np.linalg.norm(rounded - exact) < 0.03 * np.linalg.norm(exact)
    np.testing.assert_array_equal(tiny(cache=tmp_path).transform(PIXELS[:2]), rounded[:2])
    for precision in ("float32", "auto"):
        model = tiny(cache=tmp_path, precision=precision)
        np.testing.assert_array_equal(model.transform(PIXELS), exact)


def test_the_default_cache_follows_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("OFAL_CACHE", str(tmp_path))
    tiny(cache=True).transform(PIXELS)
    assert (tmp_path / "features.sqlite").exists()


def test_an_untrained_backbone_is_repeatable_and_leaves_the_generator_alone():
    features = []
    for seed in (1, 2):
        embedder._load_backbone.cache_clear()
        before = torch.manual_seed(seed).get_state()
        features.append(tiny().fit_transform(PIXELS))
        assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_array_equal(*features)


def test_the_pickle_holds_no_network():
    model = tiny()
    features = model.fit_transform(PIXELS)
    stored = pickle.dumps(model)
    assert len(stored) < 1000
    assert b"torch" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).transform(PIXELS), features)


def test_it_works_in_a_pipeline_with_named_columns(files):
    pipeline = make_pipeline(tiny().set_output(transform="pandas"), KNeighborsClassifier(1))
    assert list(pipeline.fit(files, list("abcde")).predict(files[::-1])) == list("edcba")
    assert pipeline[-1].feature_names_in_[-1] == "imageembedder63"


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, "a.png", r"Pass \[X\]"),
        ({}, [], "no image"),
        ({}, np.zeros((4, 64)), r"shape \(4, 64\)"),
        ({}, np.zeros((2, 9, 9, 9)), r"X\[0\] has shape \(9, 9, 9\)"),
        ({}, [PIXELS[0], np.full((8, 8), np.nan)], r"X\[1\] holds NaN"),
        ({}, ["absent.png"], r"absent\.png: No such file"),
        ({"image_size": 5000}, PIXELS, "image_size=5000"),
        ({"batch_size": 0}, PIXELS, "batch_size=0"),
        ({"value_range": (1, 1)}, PIXELS, r"value_range=\(1, 1\)"),
        ({"backbone": "no_such_net"}, PIXELS, "backbone='no_such_net'"),
    ],
)
def test_mistakes_are_named(settings, X, message):
    with pytest.raises(ValueError, match=message):
        tiny(**settings).fit_transform(X)
