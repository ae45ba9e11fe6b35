import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, PngImagePlugin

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


@pytest.mark.parametrize(("ink", "paper"), [(255, 0), (0, 255)])
def test_a_shape_on_transparency_stays_visible(ink, paper):
    shape = Image.new("LA", (2, 1), (ink, 0))
    shape.putpixel((1, 0), (ink, 255))
    assert np.asarray(open_image(shape))[0, :, 0].tolist() == [paper, ink]


@pytest.mark.parametrize("band", [np.zeros_like(GREY), GREY // 2 + 1], ids=["empty", "infrared"])
def test_a_fourth_band_is_not_taken_for_transparency(tmp_path, band):
    Image.fromarray(np.dstack([COLOUR, band])).save(tmp_path / "a.tif")
    for source in (np.dstack([COLOUR, band]), tmp_path / "a.tif"):
        np.testing.assert_array_equal(open_image(source), COLOUR)


@pytest.mark.parametrize(
    ("name", "black", "white", "dtype"),
    [
        ("png", 0, 1020, "u2"),
        ("tif", 0, 4080, "u2"),
        ("tif", 0, 0.01, "f4"),
        ("tif", 280, 310, "f4"),
    ],
)
def test_deep_files_share_one_range(tmp_path, name, black, white, dtype):
    paths = [tmp_path / f"dim.{name}", tmp_path / f"bright.{name}"]
    for path, top in zip(paths, (0.2, 1), strict=True):
        Image.fromarray(np.array([[black, black + top * (white - black)]], dtype)).save(path)
    span = infer_value_range(paths)
    assert span == pytest.approx((black, white))
    assert [open_image(path, span).getextrema()[0] for path in paths] == [(0, 51), (0, 255)]


def test_ten_bit_colour_in_a_16_bit_png_keeps_its_levels(tmp_path):
    pixels = COLOUR.astype(">u2") * np.uint16(4)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    with open(tmp_path / "a.png", "wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        PngImagePlugin.putchunk(file, b"IHDR", struct.pack(">IIBBBBB", 20, 12, 16, 2, 0, 0, 0))
        PngImagePlugin.putchunk(file, b"IDAT", zlib.compress(rows))
        PngImagePlugin.putchunk(file, b"IEND", b"")
    np.testing.assert_array_equal(open_image(tmp_path / "a.png"), COLOUR)


@pytest.mark.parametrize("tag", [ExifTags.Base.XResolution, ExifTags.Base.ResolutionUnit])
def test_a_jpeg_with_text_in_a_numeric_tag_is_read_upright(tmp_path, tag):
    entries = struct.pack("<HHII", ExifTags.Base.Orientation, 3, 1, 6)
    entries += struct.pack("<HHI4s", tag, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.fromarray(COLOUR).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(tmp_path / "a.jpg").size == (12, 20)


def test_heic_is_read_and_turned_once(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (64, 32), (200, 20, 20)).save(tmp_path / "a.heic", exif=exif.tobytes())
    picture = open_image(tmp_path / "a.heic")
    assert picture.size == (32, 64)
    assert picture.getpixel((5, 5)) == pytest.approx((200, 20, 20), abs=5)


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


def test_a_fourth_band_of_zeros_and_ones_is_no_transparency():
    pixels = np.full((8, 8, 4), 100, np.uint8)
    pixels[..., 3] = np.eye(8)
    assert (np.asarray(open_image(Image.fromarray(pixels))) == 100).all()
