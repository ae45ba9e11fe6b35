"""Images of any layout and dtype as channels-first tensors from 0 to 1."""

import numpy as np
from torch import Tensor

from ofal_sklearn.data.rows import Rows
from ofal_sklearn.encoders.base import Encoder, cast, widened


class PixelEncoder(Encoder):
    """Scales by the darkest and brightest pixel of ``sample``, whatever its dtype."""

    def __init__(self, sample: np.ndarray) -> None:
        self.row_shape = sample.shape[1:]
        self.channels_last = sample.ndim == 4 and sample.shape[3] < sample.shape[1]
        self.shape = self._channels_first(sample[:1]).shape[1:]
        self.low = float(sample.min())
        self.span = float(sample.max()) - self.low or 1.0
        self.whole_numbers = sample.dtype.kind != "f" or bool((sample == np.rint(sample)).all())

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] != self.row_shape:
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on images of "
                f"shape {self.row_shape}. Resize or reshape them to match."
            )
        images = np.array(self._channels_first(rows), dtype=np.float32, order="C")
        if self.low:
            images -= self.low
        images /= self.span
        return images

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        images = encoded.numpy(force=True) * self.span + self.low
        images = np.moveaxis(images, 1, -1) if self.channels_last else images
        images = images.reshape(len(images), *self.row_shape)
        if seeds is None:
            return images
        return cast(np.rint(images) if self.whole_numbers else images, seeds.dtype)

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        return widened(0.0, 1.0, seeds)

    def _channels_first(self, images: np.ndarray) -> np.ndarray:
        if images.ndim == 3:
            return images[:, None]
        return np.moveaxis(images, -1, 1) if self.channels_last else images
