"""Turn image files, PIL images and arrays of pixels into upright RGB pictures."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

#: The largest image that is opened. Decoded as RGB, it takes about 700 MB.
MAX_PIXELS = 175_000_000

#: A path, a PIL image, or an array or tensor of shape (h, w), (c, h, w) or (h, w, c).
ImageSource: TypeAlias = Any
#: The values of an array that stand for black and for white.
ValueRange: TypeAlias = tuple[float, float]

_MAX_CHANNELS = 4
# Pillow's decoders report a damaged file with any of these.
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)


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
    """Tell which values of the arrays among `images` are black and white; None without arrays.

    Only the values count, so the same pixels give the same range in every dtype.
    """
    low, high = np.inf, -np.inf
    for position, image in enumerate(images):
        if not isinstance(image, str | os.PathLike | Image.Image):
            pixels = _channels_last(image, f"X[{position}]")
            low, high = min(low, float(pixels.min())), max(high, float(pixels.max()))
    if low > high:
        return None
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    # A set that never reaches a quarter of 255 is on a smaller scale, like the 0-16 digits.
    if low >= 0 and 64 <= high <= 255:
        return 0.0, 255.0
    return min(low, 0.0), max(high, 0.0)


def open_image(
    source: ImageSource, value_range: ValueRange | None = None, min_side: int | None = None
) -> Image.Image:
    """Decode one image to upright 8-bit RGB, with transparent parts on white.

    Parameters
    ----------
    source : path, PIL image or array
        An array has shape (h, w), (c, h, w) or (h, w, c), with one to four channels.
    value_range : (float, float), optional
        The values of an array that are black and white. By default, inferred from the array.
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
        return _open_file(source, min_side)
    if isinstance(source, Image.Image):
        _check_size(source.width, source.height)
        return _to_rgb(ImageOps.exif_transpose(source))
    return _to_rgb(_from_array(source, value_range))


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


def _open_file(path: str | os.PathLike[str], min_side: int | None) -> Image.Image:
    try:
        # Pillow warns well below MAX_PIXELS, at sizes that phone cameras produce.
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            _check_size(image.width, image.height)
            if min_side is not None:
                image.draft(None, (min_side, min_side))
            return _to_rgb(ImageOps.exif_transpose(image))
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(path, "not an image in a known format") from error
    except _DECODING_ERRORS as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise UnreadableImageError(path, reason.rstrip(".")) from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"An image of {width} x {height} is over the limit of {MAX_PIXELS:,} pixels; "
            "scale it down."
        )


def _to_rgb(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips deep pixels at 255 instead of scaling them.
    if image.mode.startswith("I;16"):
        image = _from_array(np.asarray(image), (0, 65535))
    elif image.mode in ("I", "F"):
        image = _from_array(np.asarray(image), None)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(array: ImageSource, value_range: ValueRange | None) -> Image.Image:
    pixels = _channels_last(array, "An image")
    black, white = value_range or infer_value_range([pixels]) or (0, 255)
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
