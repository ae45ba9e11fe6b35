"""Features of a pretrained vision backbone, so that photos can be treated as a table."""

import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import platformdirs
import torch
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, gen_batches
from tqdm.auto import tqdm

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.images import (
    ImageSource,
    ValueRange,
    content_digest,
    infer_value_range,
    list_images,
    open_image,
)
from ofal_sklearn.encoders.feature_cache import FeatureCache
from ofal_sklearn.extras import require
from ofal_sklearn.runtime import choose_device, seeded

#: The largest side that images are resized to.
MAX_IMAGE_SIZE = 2048
# Part of every cache key. Raise it when a change here alters the features.
_PREPROCESSING_VERSION = 1


class ImageEmbedder(TransformerMixin, BaseEstimator):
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
        The values that are black and white in arrays. By default `fit` picks (0, 1) or (0, 255)
        where the values fit, and their own extremes otherwise.
    batch_size : int, default=32
        Images in memory at a time.
    cache : bool or path, default=True
        The folder that keeps features between runs, by image content, backbone and size. True
        is ``$OFAL_CACHE`` if set, else the user's cache folder. False keeps nothing.
    device : str, default="auto"
        A torch device. ``"auto"`` takes a CUDA GPU if there is one.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    value_range_ : (float, float) or None
        The range that arrays are read with. None if `fit` saw no array: `transform` then infers
        it from the arrays it is given.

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
        cache: bool | str | os.PathLike[str] = True,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.backbone = backbone
        self.image_size = image_size
        self.pretrained = pretrained
        self.value_range = value_range
        self.batch_size = batch_size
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
        cache = FeatureCache(self._cache_folder())
        features = []
        with tqdm(
            total=len(images), desc="Embedding", unit="image", disable=not self.verbose
        ) as bar:
            for batch in gen_batches(len(images), self.batch_size):
                features.extend(self._embed_through(cache, images[batch], value_range))
                bar.update(batch.stop - batch.start)
        return np.stack(features)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the features ``imageembedder0``, ``imageembedder1`` and so on."""
        n_features = self._embed([Image.new("RGB", (1, 1))], None).shape[1]
        return np.array([f"imageembedder{i}" for i in range(n_features)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_parameters(self) -> None:
        check_count("image_size", self.image_size)
        check_range("image_size", self.image_size, 1, MAX_IMAGE_SIZE)
        check_count("batch_size", self.batch_size)
        span = self.value_range
        if span is not None and (np.shape(span) != (2,) or not span[0] < span[1]):
            raise ValueError(f"value_range={span!r}: pass (black, white), such as (0, 255).")

    def _cache_folder(self) -> Path | None:
        if self.cache is True:
            return Path(os.environ.get("OFAL_CACHE") or platformdirs.user_cache_dir("ofal-sklearn"))
        return Path(self.cache).expanduser() if self.cache else None

    def _embed_through(
        self, cache: FeatureCache, images: Sequence[ImageSource], value_range: ValueRange | None
    ) -> list[np.ndarray]:
        # Random weights follow torch's generator, which may change between its releases.
        weights = "pretrained" if self.pretrained else torch.__version__
        settings = f"{_PREPROCESSING_VERSION} {self.backbone} {weights} {self.image_size}".encode()
        keys = [
            hashlib.sha256(settings + content_digest(image, value_range)).digest()
            for image in images
        ]
        known = cache.read(keys)
        missing = {key: image for key, image in zip(keys, images, strict=True) if key not in known}
        if missing:
            vectors = self._embed(list(missing.values()), value_range)
            computed = dict(zip(missing, vectors, strict=True))
            cache.write(computed)
            known |= computed
        return [known[key] for key in keys]

    def _embed(self, images: Sequence[ImageSource], value_range: ValueRange | None) -> np.ndarray:
        side = int(self.image_size)
        squares = [
            open_image(image, value_range, 2 * side).resize((side, side), Image.Resampling.BICUBIC)
            for image in images
        ]
        device = choose_device(self.device)
        network = _load_backbone(self.backbone, side, self.pretrained, device)
        mean, std = (torch.tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))
        pixels = (torch.from_numpy(np.array(squares)) / 255 - mean) / std
        with torch.inference_mode():
            return network(pixels.permute(0, 3, 1, 2).to(device)).float().cpu().numpy()


@functools.lru_cache(maxsize=1)
def _load_backbone(name: str, side: int, pretrained: bool, device: str) -> Any:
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
    return network.eval().to(device)
