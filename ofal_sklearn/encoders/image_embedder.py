"""Features of a pretrained vision backbone, so that photos can be treated as a table."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from sklearn.utils import Tags

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.images import (
    ImageSource,
    ValueRange,
    content_digest,
    infer_value_range,
    list_images,
    open_image,
)
from ofal_sklearn.encoders.embedder import Embedder, folder_version, full_path
from ofal_sklearn.extras import require
from ofal_sklearn.runtime import seeded

#: The largest side that images are resized to.
MAX_IMAGE_SIZE = 2048
# Part of every cache key. Raise it when a change here alters the features.
_PREPROCESSING_VERSION = 1


class ImageEmbedder(Embedder):
    """Turn images into the features of a pretrained timm backbone.

    Needs the ``photos`` extra. The weights are downloaded on first use and never trained. The
    object holds only their name, so it pickles to a few hundred bytes, and `transform` works
    without `fit`.

    `X` is a sequence of paths, PIL images or arrays, of any mix of sizes and modes up to 175
    million pixels each, or one array or tensor of shape (n, h, w), (n, c, h, w) or (n, h, w, c).
    Each image is turned upright by its EXIF tag and resized, uncropped, to a square.

    Parameters
    ----------
    backbone : str, default="vit_small_patch14_dinov2.lvd142m"
        Any name that ``timm.create_model`` takes, ``"local-dir:FOLDER"`` included.
    image_size : int, default=112
        Side of the square that the backbone sees, at most 2048. Time grows with its square.
    pretrained : bool, default=True
        False gives fixed random weights and needs no download, which suits tests.
    value_range : (float, float), optional
        The values that are black and white in arrays and 16-bit files. By default `fit` picks a
        usual range, such as (0, 1) or (0, 255), where the values fit, and their extremes otherwise.
    batch_size : int, default=32
        Images in memory at a time.
    precision : {"auto", "float32"}, default="auto"
        ``"auto"`` multiplies in bfloat16 from 500 images up, on processors that are faster at it.
    cache : bool or path, default=True
        The folder that keeps features between runs, by image content, backbone and size. True
        is ``$OFAL_CACHE`` if set, else the user's cache folder. False keeps nothing.
    device : str, default="auto"
        A torch device. ``"auto"`` takes a GPU, CUDA's or Apple's, if there is one.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    value_range_ : (float, float) or None
        The range that arrays are read with. None if `fit` saw no array: `transform` then infers
        it from the arrays it is given.
    folder_ : str or None
        The full path of a `backbone` that is a folder.

    Examples
    --------
    >>> features = ImageEmbedder().fit_transform(["cat.jpg", "dog.png"])  # doctest: +SKIP
    >>> features.shape  # doctest: +SKIP
    (2, 384)
    """

    def __init__(
        self,
        backbone: str = "vit_small_patch14_dinov2.lvd142m",
        *,
        image_size: int = 112,
        pretrained: bool = True,
        value_range: ValueRange | None = None,
        batch_size: int = 32,
        precision: str = "auto",
        cache: bool | str | os.PathLike[str] = True,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.backbone = backbone
        self.image_size = image_size
        self.pretrained = pretrained
        self.value_range = value_range
        self.batch_size = batch_size
        self.precision = precision
        self.cache = cache
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the scale of the arrays in `X`.

        Parameters
        ----------
        X : sequence of images, or array
        y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        images = list_images(X)
        source, _, name = self.backbone.partition(":")
        self.folder_ = full_path(name) if source == "local-dir" else None
        self.value_range_ = self.value_range or infer_value_range(images)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features of each image, or read them from the cache.

        Parameters
        ----------
        X : sequence of images, or array

        Returns
        -------
        ndarray of shape (n_images, n_features), float32
        """
        self._check_parameters()
        images = list_images(X)
        value_range = (
            getattr(self, "value_range_", None) or self.value_range or infer_value_range(images)
        )
        # Random weights follow torch's generator, which may change between its releases.
        weights = "pretrained" if self.pretrained else torch.__version__
        _, version = self._locate_backbone()
        return self._embed_all(
            images,
            embed=lambda batch: self._embed(batch, value_range),
            content=lambda image: _content(image, value_range),
            settings=f"{_PREPROCESSING_VERSION} {version} {weights} {self.image_size}",
            chunk_size=self.batch_size,
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the features ``imageembedder0``, ``imageembedder1`` and so on."""
        n_features = self._embed([Image.new("RGB", (1, 1))], None).shape[1]
        return np.array([f"imageembedder{i}" for i in range(n_features)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("image_size", self.image_size)
        check_range("image_size", self.image_size, 1, MAX_IMAGE_SIZE)
        span = self.value_range
        if span is not None and (np.shape(span) != (2,) or not span[0] < span[1]):
            raise ValueError(f"value_range={span!r}: pass (black, white), such as (0, 255).")

    def _locate_backbone(self) -> tuple[str, str]:
        """What to load, and a name that tells it from every other model."""
        source, _, name = self.backbone.partition(":")
        if source != "local-dir":
            return self.backbone, self.backbone
        if folder := self._find_folder(name):
            return f"local-dir:{folder}", folder_version(folder)
        raise ValueError(f"backbone={self.backbone!r}: {self.folder_ or name} is not a folder.")

    def _embed(self, images: Sequence[ImageSource], value_range: ValueRange | None) -> np.ndarray:
        side = int(self.image_size)
        squares = [
            open_image(image, value_range, 2 * side).resize((side, side), Image.Resampling.BICUBIC)
            for image in images
        ]
        device = self._choose_device()
        network = _load_backbone(*self._locate_backbone(), side, self.pretrained, device)
        mean, std = (torch.tensor(network.pretrained_cfg[name]).float() for name in ("mean", "std"))
        pixels = (torch.from_numpy(np.array(squares)).float() / 255 - mean) / std
        with torch.inference_mode():
            return network(pixels.permute(0, 3, 1, 2).to(device)).float().cpu().numpy()


def _content(image: ImageSource, value_range: ValueRange | None) -> bytes:
    digest = content_digest(image, value_range)
    # A file is hashed undecoded, so its hash lacks how deep and transparent pixels are read.
    if isinstance(image, str | os.PathLike) and not _is_plain(Path(image)):
        return digest + str(value_range and tuple(map(float, value_range))).encode()
    return digest


def _is_plain(path: Path) -> bool:
    """Whether the file is known to be opaque, with 8 bits a channel."""
    if path.suffix.lower() not in (".png", ".tif", ".tiff"):
        return path.suffix.lower() in (".jpg", ".jpeg")
    if infer_value_range([path]) is not None:
        return False
    with Image.open(path) as image:
        return not image.has_transparency_data


@functools.lru_cache(maxsize=1)
def _load_backbone(name: str, version: str, side: int, pretrained: bool, device: str) -> Any:
    """`version` is here so that a folder is loaded again once its files have changed."""
    timm = require("timm", "photos")
    # Building a network draws its initial weights, even when stored ones then replace them.
    with seeded(0):
        try:
            network = timm.create_model(
                name,
                pretrained=pretrained,
                num_classes=0,
                pretrained_cfg_overlay={"input_size": (3, side, side)},
            )
        except (RuntimeError, OSError) as error:
            raise ValueError(
                f"backbone={name!r} could not be loaded ({' '.join(str(error).split())}). Choose "
                "a name from timm.list_pretrained(); its first use needs a connection."
            ) from error
        # A transformer that was saved with its size is built at that size, whatever the overlay.
        is_resizable = hasattr(network, "set_input_size")
        if is_resizable and ":" in name and network.pretrained_cfg.get("fixed_input_size"):
            network.set_input_size(img_size=(side, side))
    return network.eval().float().to(device)
