"""What the pretrained embedders share: the cache, the batches and the arithmetic."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, gen_batches
from tqdm.auto import tqdm

from ofal_sklearn.data.checks import check_choice, check_count
from ofal_sklearn.encoders.feature_cache import FeatureCache
from ofal_sklearn.runtime import choose_device, has_fast_bfloat16

#: Smaller jobs take seconds anyway, and converting the weights eats much of the gain.
MIN_ROWS_FOR_BFLOAT16 = 500


class Embedder(TransformerMixin, BaseEstimator):
    """A transformer around a pretrained network that it knows only by name."""

    batch_size: int
    cache: bool | str | os.PathLike[str]
    device: str
    verbose: bool
    # What an embedder that was saved without this setting computes in.
    precision: str = "float32"
    # Where `fit` found the backbone, so that a relative path holds in any working directory.
    folder_: str | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_parameters(self) -> None:
        check_count("batch_size", self.batch_size)
        check_choice("precision", self.precision, ("auto", "float32"))

    def _choose_device(self) -> str:
        if self.device == "auto" and torch.backends.mps.is_available():
            return "mps"
        return choose_device(self.device)

    def _embed_all(
        self,
        items: Sequence[Any],
        *,
        embed: Callable[[list[Any]], np.ndarray],
        content: Callable[[Any], bytes],
        settings: str,
        chunk_size: int,
    ) -> np.ndarray:
        """The features of `items`, from the cache or else from `embed`, a chunk at a time.

        An item's `content` and the `settings` must together decide its features.
        """
        cache = FeatureCache(self._cache_folder())
        device = self._choose_device()
        in_bfloat16 = (
            self.precision == "auto"
            and len(items) >= MIN_ROWS_FOR_BFLOAT16
            and has_fast_bfloat16(device)
        )
        if in_bfloat16:
            embed = torch.autocast(torch.device(device).type, torch.bfloat16)(embed)

        features = np.empty((0, 0), np.float32)
        with tqdm(total=len(items), desc="Embedding", unit="row", disable=not self.verbose) as bar:
            for rows in gen_batches(len(items), chunk_size):
                chunk = items[rows]
                keys = [hashlib.sha256(settings.encode() + content(x)).digest() for x in chunk]
                known = cache.read(keys, accept_rounded=self.precision == "auto")
                missing = {key: x for key, x in zip(keys, chunk, strict=True) if key not in known}
                if missing:
                    computed = dict(zip(missing, embed(list(missing.values())), strict=True))
                    cache.write(computed, rounded=in_bfloat16)
                    known |= computed
                if rows.start == 0:
                    features = np.empty((len(items), len(known[keys[0]])), np.float32)
                features[rows] = [known[key] for key in keys]
                bar.update(len(keys))
        return features

    def _find_folder(self, name: str | os.PathLike[str]) -> str | None:
        """The folder that `fit` found; if that has moved, or without `fit`, the one named."""
        return full_path(self.folder_ or name) or full_path(name)

    def _cache_folder(self) -> Path | None:
        if self.cache is True:
            return Path(os.environ.get("OFAL_CACHE") or platformdirs.user_cache_dir("ofal-sklearn"))
        return Path(self.cache).expanduser() if self.cache else None


def full_path(name: str | os.PathLike[str]) -> str | None:
    """The folder of that name, if there is one."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.is_dir() else None


def folder_version(folder: str) -> str:
    """A name for the model in `folder` that no other folder has, and that saving again changes."""
    files = [
        (str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file()
    ]
    return hashlib.sha256(ascii([folder, files]).encode()).hexdigest()
