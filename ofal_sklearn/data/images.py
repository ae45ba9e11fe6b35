"""Turn image files, PIL images and arrays of pixels into upright RGB pictures."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageFile
from pillow_heif import register_heif_opener

register_heif_opener()

#: The largest image that is opened. Decoded as RGB, it takes about 700 MB.
MAX_PIXELS = 175_000_000

#: A path, a PIL image, or an array or tensor of shape (h, w), (c, h, w) or (h, w, c).
ImageSource: TypeAlias = Any
#: The values of an array, or of a file of more than 8 bits a channel, that are black and white.
ValueRange: TypeAlias = tuple[float, float]

_MAX_CHANNELS = 4
_NEVER_DEEP = (".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".heic")
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class FileFacts(NamedTuple):
    """What an image file holds."""

    format: str | None
    n_pages: int
    extremes: ValueRange | None  # the lowest and highest value, if it is deep
    digest: bytes


class UnreadableImageError(ValueError):
    """An image file that is missing, damaged or too large. `reason` says which."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}. Replace the file or leave it out."


def list_images(X: Any) -> Sequence[ImageSource]:
    """Return `X` as a sequence with one image at each position, without copying pixels."""
    if isinstance(X, str | os.PathLike | Image.Image):
        raise ValueError(f"X must hold several images, got the single {X!r}. Pass [X].")
    if isinstance(X, pd.DataFrame) and X.shape[1] == 1:
        X = X.iloc[:, 0]
    if not isinstance(X, pd.Series) and getattr(X, "ndim", 3) not in (1, 3, 4):
        raise ValueError(
            f"X has shape {tuple(X.shape)}, which is not a stack of images. Pass file paths, or "
            "reshape it to (n, h, w), (n, c, h, w) or (n, h, w, c)."
        )
    images = X if getattr(X, "ndim", 1) > 1 else list(X)
    if len(images) == 0:
        raise ValueError("X holds no image. Pass at least one.")
    return images


def infer_value_range(images: Iterable[ImageSource]) -> ValueRange | None:
    """Tell which values are black and white in the arrays, or else the deep pictures, given.

    Only the values count, so the same pixels give the same range in every dtype. Without arrays
    and pictures of more than 8 bits a channel, there is none.
    """
    of_arrays, pictures = list[float](), []
    for position, image in enumerate(images):
        if isinstance(image, str | os.PathLike | Image.Image):
            pictures.append(image)
        else:
            pixels = _channels_last(image, f"X[{position}]")
            of_arrays += float(pixels.min()), float(pixels.max())
    if of_arrays:
        return range_of_arrays(min(of_arrays), max(of_arrays))
    return range_of_files(map(_extremes_if_deep, pictures))


def range_of_arrays(low: float, high: float) -> ValueRange:
    """Black and white for arrays whose values go from `low` to `high`."""
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    # A set that never reaches a quarter of 255 is on a smaller scale, like the 0-16 digits.
    if low >= 0 and 64 <= high <= 255:
        return 0.0, 255.0
    return min(low, 0.0), max(high, 0.0)


def range_of_files(extremes: Iterable[ValueRange | None]) -> ValueRange | None:
    """Black and white for deep pictures, from the lowest and highest value of each."""
    spans = [span for span in extremes if span]
    # A picture of one value may be all "no data".
    values = [value for span in [s for s in spans if s[0] < s[1]] or spans for value in span]
    if not values:
        return None
    low, high = min(values), max(values)
    if high > low > high / 2:  # temperatures and heights lie far from zero
        return low, high
    for white in (1.0, 255.0, 65535.0):
        if low >= 0 and white / 4 <= high <= white:
            return 0.0, white
    return min(low, 0.0), high if high > min(low, 0.0) else high + 1


def inspect_file(path: str | os.PathLike[str]) -> FileFacts:
    """Decode a file, to see what it holds. Raises `UnreadableImageError`."""
    with _opened(path) as image:
        image.draft(None, (1, 1))
        extremes = _span(_deep_pixels(image, path))
        image.load()  # only decoding shows that a file was cut short
        # The further frames of a camera's JPEG are previews.
        n_pages = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        return FileFacts(image.format, n_pages, extremes, content_digest(path))


def open_image(
    source: ImageSource, value_range: ValueRange | None = None, min_side: int | None = None
) -> Image.Image:
    """Decode one image to upright 8-bit RGB, with transparent parts on white, or on black.

    Parameters
    ----------
    source : path, PIL image or array
        An array has shape (h, w), (c, h, w) or (h, w, c), with one to four channels.
    value_range : (float, float), optional
        Black and white in an array or a deep picture. By default, inferred from this one.
    min_side : int, optional
        Lets a large JPEG be decoded at a fraction of its size, no smaller than this.

    Returns
    -------
    PIL.Image.Image

    Raises
    ------
    ValueError
        If the image cannot be decoded or has more than `MAX_PIXELS` pixels.
    """
    if isinstance(source, str | os.PathLike):
        with _opened(source) as image:
            if min_side is not None:
                image.draft(None, (min_side, min_side))
            return _upright_rgb(image, value_range, source)
    if isinstance(source, Image.Image):
        _check_size(source.width, source.height)
        return _upright_rgb(source, value_range)
    return _to_rgb(_from_array(_channels_last(source, "An image"), value_range))


def content_digest(source: ImageSource, value_range: ValueRange | None = None) -> bytes:
    """Hash what an image holds, wherever it is stored. Files are hashed without decoding."""
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        except OSError as error:
            raise UnreadableImageError(source, error.strerror or str(error)) from error
    picture = open_image(source, value_range)
    return hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).digest()


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    try:
        # Pillow warns of odd tags, and of sizes that phone cameras produce.
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            _check_size(image.width, image.height)
            yield image
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(path, "not an image in a known format") from error
    except Exception as error:  # a damaged file can make Pillow's decoders raise anything
        reason = getattr(error, "strerror", None) or str(error)
        raise UnreadableImageError(path, reason.strip().rstrip(".")) from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"An image of {width} x {height} is over the limit of {MAX_PIXELS:,} pixels; "
            "scale it down."
        )


def _upright_rgb(
    image: Image.Image, value_range: ValueRange | None, path: Any = None
) -> Image.Image:
    pixels = _deep_pixels(image, path)
    if pixels is None:
        picture = _to_rgb(image)
    else:  # Pillow's own conversion clips deep pixels at 255 instead of scaling them
        picture = _from_array(pixels, value_range or range_of_files([_span(pixels)]))
        if image.mode == "RGBA":
            picture.putalpha(image.getchannel("A"))
        picture = _to_rgb(picture)
    # ImageOps.exif_transpose also writes the other tags again, and fails on one of a wrong type.
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return picture if turn is None else picture.transpose(turn)


def _deep_pixels(image: Any, path: Any = None) -> np.ndarray | None:
    """The grey or colour values of a picture of more than 8 bits a channel, and else None."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return _channels_last(np.asarray(image), "The picture")
    if path is None or not image.tile or not _DEEP_COLOUR.search(str(image.tile[0].args)):
        return None
    # Pillow keeps the upper byte of 16-bit colour. Told the other byte order, it keeps the lower.
    with Image.open(path) as lower:
        lower.tile = [tile._replace(args=_swap_byte_order(tile.args)) for tile in lower.tile]
        return (256 * np.asarray(image, np.uint16) + np.asarray(lower))[..., :3]


def _swap_byte_order(args: Any) -> Any:
    if isinstance(args, tuple):
        return (_swap_byte_order(args[0]), *args[1:])
    return _DEEP_COLOUR.sub(lambda mode: mode[1] + ("L" if mode[2] == "B" else "B"), args)


def _extremes_if_deep(source: ImageSource) -> ValueRange | None:
    if isinstance(source, Image.Image):
        return _span(_deep_pixels(source))
    if os.fspath(source).lower().endswith(_NEVER_DEEP):
        return None
    with _opened(source) as image:
        return _span(_deep_pixels(image, source))


def _span(pixels: np.ndarray | None) -> ValueRange | None:
    """The lowest and highest value, but for a hot pixel or a mark for no data, such as -9999."""
    if pixels is None:
        return None
    low, high = float(pixels.min()), float(pixels.max())
    inner = pixels[(pixels > low) & (pixels < high)]
    bottom, top = (float(inner.min()), float(inner.max())) if inner.size else (low, low)
    gap = 10 * (top - bottom) or np.inf
    return bottom if bottom - low > gap else low, top if high - top > gap else high


def _to_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    alpha, grey = np.asarray(image.getchannel("A")), np.asarray(image.convert("L"))
    # A fourth band that is nearly empty, or graded all over like infrared, is no transparency.
    is_graded = np.mean((alpha > 0) & (alpha < 255)) > 0.9 and np.ptp(grey) > 0
    if alpha.max() < 16 or is_graded:
        return image.convert("RGB")
    is_light = grey[alpha > alpha.max() // 2].mean() > 224
    background = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(background, image).convert("RGB")


def _from_array(pixels: np.ndarray, value_range: ValueRange | None) -> Image.Image:
    black, white = value_range or range_of_arrays(float(pixels.min()), float(pixels.max()))
    if pixels.dtype != np.uint8 or (black, white) != (0, 255):
        levels = (pixels.astype(np.float32) - black) * (255 / (white - black))
        pixels = levels.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _channels_last(array: ImageSource, name: str) -> np.ndarray:
    if hasattr(array, "detach"):  # a tensor, perhaps on a GPU or in a dtype that NumPy lacks
        array = array.detach().cpu().float()
    pixels = np.asarray(array)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if (
        pixels.ndim != 3
        or pixels.size == 0
        or pixels.dtype.kind not in "biuf"
        or min(pixels.shape[0], pixels.shape[2]) > _MAX_CHANNELS
    ):
        raise ValueError(
            f"{name} has shape {np.shape(array)} and dtype {pixels.dtype}. Pass a path, a PIL "
            "image, or real numbers shaped (h, w), (c, h, w) or (h, w, c) with 1 to 4 channels."
        )
    if pixels.shape[2] > _MAX_CHANNELS:
        pixels = np.moveaxis(pixels, 0, -1)
    _check_size(pixels.shape[1], pixels.shape[0])
    if not np.isfinite(pixels).all():
        raise ValueError(f"{name} holds NaN or infinity. Replace those pixels with numbers.")
    return pixels
