import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from ofal_sklearn.data import images
from ofal_sklearn.data.images import UnreadableImageError, infer_value_range, open_image

COLOUR = np.random.default_rng(0).integers(0, 256, (12, 20, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


@pytest.mark.parametrize(
    "source",
    [
        COLOUR,
        COLOUR.astype(np.int64),
        COLOUR.astype(np.float32),
        COLOUR / 255,
        COLOUR.transpose(2, 0, 1),
        torch.tensor(COLOUR / 255, requires_grad=True).permute(2, 0, 1),
        np.dstack([COLOUR, np.full_like(GREY, 255)]),
        Image.fromarray(COLOUR),
    ],
)
def test_every_layout_and_dtype_gives_the_same_picture(source):
    np.testing.assert_array_equal(open_image(source), COLOUR)


@pytest.mark.parametrize("source", [GREY, GREY[None], GREY[..., None]])
def test_grey_fills_all_three_channels(source):
    np.testing.assert_array_equal(open_image(source), np.dstack([GREY] * 3))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.2, 0.9, (0, 1)),
        (3, 200, (0, 255)),
        (0, 16, (0, 16)),
        (-2, 2, (-2, 2)),
        (9, 4095, (0, 4095)),
    ],
)
def test_the_value_range_spans_all_arrays(low, high, expected):
    assert infer_value_range([np.full((8, 8), low), "a.png", np.full((5, 9), high)]) == expected


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(COLOUR)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(open_image(tmp_path / "a.png"), COLOUR)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", GREY.astype(np.uint16) * 257),
        ("a.tif", GREY.astype(np.int32)),
        ("a.tif", (GREY / 255).astype(np.float32)),
    ],
)
def test_deep_pixels_are_scaled_not_clipped(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(open_image(tmp_path / name).getchannel(0), GREY)


def test_transparency_becomes_white(tmp_path):
    palette = Image.new("P", (2, 1))
    palette.putpalette([0, 0, 0, 200, 10, 10])
    palette.putpixel((1, 0), 1)
    palette.save(tmp_path / "a.png", transparency=0)
    assert np.asarray(open_image(tmp_path / "a.png")).tolist() == [[[255] * 3, [200, 10, 10]]]
    assert open_image(Image.new("LA", (1, 1))).getpixel((0, 0)) == (255, 255, 255)


def test_cmyk_becomes_rgb():
    assert open_image(Image.new("CMYK", (1, 1), (0, 255, 255, 0))).getpixel((0, 0)) == (255, 0, 0)


def test_a_file_cut_short_is_named(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(COLOUR).save(path)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(UnreadableImageError, match=r"a\.png.*truncated"):
        open_image(path)


def test_the_size_limit_holds_for_files_and_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    Image.fromarray(COLOUR).save(tmp_path / "a.png")
    for source in (tmp_path / "a.png", COLOUR):
        with pytest.raises(ValueError, match="20 x 12 is over the limit of 100"):
            open_image(source)
