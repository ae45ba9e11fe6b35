"""A user's trained network among our encoded rows: it sees them as the user passed them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ofal_sklearn.data.rows import Rows, sample_rows
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.choose import SAMPLE_ROWS
from ofal_sklearn.encoders.linear_table import LinearTableEncoder
from ofal_sklearn.encoders.pixels import PixelEncoder
from ofal_sklearn.models.copying import deep_copy

LinearEncoder = PixelEncoder | LinearTableEncoder


def linear_encoder(rows: Rows, preferred: Encoder | None = None) -> LinearEncoder:
    """An encoder that :class:`Units` can undo: ``preferred`` if it is one, else a new one."""
    if isinstance(preferred, LinearEncoder):
        return preferred
    if rows.ndim < 2:
        raise ValueError("X holds texts, but your network takes numbers. Pass what it takes.")
    rng = np.random.default_rng(0)
    if rows.ndim > 2:
        return PixelEncoder(sample_rows(rows, SAMPLE_ROWS, rng))
    return LinearTableEncoder(sample_rows(rows, SAMPLE_ROWS, rng, width=8 * rows.shape[1]))


class Units(nn.Module):
    """Encoded rows in the scale and shape that a user's module takes, and back."""

    scale: Tensor
    shift: Tensor

    def __init__(self, encoding: LinearEncoder) -> None:
        super().__init__()
        self.encoded_shape = tuple(encoding.shape)
        if isinstance(encoding, PixelEncoder):
            self.shape, self.channels_last = tuple(encoding.row_shape), encoding.channels_last
            self.set_scale(encoding.span, encoding.low)
        else:
            self.shape, self.channels_last = self.encoded_shape, False
            self.set_scale(encoding.scaler.scale_, encoding.scaler.mean_)

    def set_scale(self, scale: Any, shift: Any) -> None:
        """Let the module see ``encoded * scale + shift``."""
        self.register_buffer("scale", torch.as_tensor(scale, dtype=torch.float32))
        self.register_buffer("shift", torch.as_tensor(shift, dtype=torch.float32))

    def forward(self, encoded: Tensor) -> Tensor:
        rows = encoded * self.scale + self.shift
        return (rows.movedim(1, -1) if self.channels_last else rows).reshape(-1, *self.shape)

    def inverse(self, rows: Tensor) -> Tensor:
        """Encoded rows, from the module's own in any shape of the same size."""
        if self.channels_last:
            rows = rows.reshape(-1, *self.encoded_shape[1:], self.encoded_shape[0]).movedim(-1, 1)
        return (rows.reshape(-1, *self.encoded_shape) - self.shift) / self.scale

    def probe(self, module: nn.Module, method: Callable[[Tensor], Any], name: str) -> Any:
        """Call ``method`` of ``module`` on two rows, and adopt the shape its first layer takes.

        Rows keep their shape unless they reach a dense layer that takes them flat, or a convolution
        that takes them as ``(channels, height, width)``.
        """
        encoded = torch.zeros((2, *self.encoded_shape), dtype=torch.float32, requires_grad=True)

        def adapt(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor | None:
            for hook in hooks:
                hook.remove()
            is_as_given = bool(inputs) and inputs[0].shape[1:] == self.shape
            return self(encoded) if is_as_given and self._reshape_for(layer) else None

        layers = [layer for layer in module.modules() if list(layer.parameters(recurse=False))]
        hooks = [
            layer.register_forward_pre_hook(adapt)
            for layer in layers
            if not isinstance(layer, torch.jit.ScriptModule)  # it takes no hooks
        ]
        try:
            with torch.enable_grad():
                return method(self(encoded))
        except (RuntimeError, AssertionError) as error:
            raise ValueError(
                f"{name} cannot take float32 rows of shape {self.shape}: {error} Pass X in the "
                "shape that it was built for."
            ) from error
        finally:
            for hook in hooks:
                hook.remove()

    def _reshape_for(self, layer: nn.Module) -> bool:
        before, width = self.shape, math.prod(self.shape)
        if isinstance(layer, nn.Linear) and layer.in_features == width:
            self.shape = (width,)
        elif isinstance(layer, nn.Conv2d) and len(self.encoded_shape) == 3:
            self.shape, self.channels_last = self.encoded_shape, False
        elif isinstance(layer, nn.Conv2d):
            side = math.isqrt(width // layer.in_channels)
            if layer.in_channels * side**2 == width:
                self.shape = (layer.in_channels, side, side)
        return self.shape != before


def working_copy(module: nn.Module) -> nn.Module:
    """A float32 copy on the CPU, in evaluation mode, that can be trained."""
    copied = deep_copy(module).to("cpu", torch.float32).eval()
    copied.zero_grad()
    is_wholly_frozen = not any(weights.requires_grad for weights in copied.parameters())
    return copied.requires_grad_() if is_wholly_frozen else copied


class OwnClassifier(nn.Module):
    """A copy of the user's classifier that takes encoded rows and has an output for each class."""

    def __init__(self, module: nn.Module, encoding: LinearEncoder) -> None:
        super().__init__()
        self.units, self.module = Units(encoding), working_copy(module)
        output = self.units.probe(self.module, self._scores, "module")
        if not isinstance(output, Tensor):
            raise ValueError(
                f"module returns a {type(output).__name__}. Return a tensor of scores."
            )
        self.is_binary = output.numel() == 2
        self.ends_in_sigmoid = _last_operation(output).startswith("Sigmoid")
        self.n_outputs = 2 if self.is_binary else output.shape[-1]

    def forward(self, encoded: Tensor) -> Tensor:
        scores = self._scores(self.units(encoded))
        if self.ends_in_sigmoid:
            scores = scores.logit(1e-7)
        if not self.is_binary:
            return scores
        return nn.functional.pad(scores.reshape(-1, 1), (1, 0))

    def _scores(self, rows: Tensor) -> Any:
        output = self.module(rows)
        # transformers' models return a record, and so do some of torchvision's in training.
        return output if isinstance(output, Tensor) else getattr(output, "logits", output)


def _last_operation(output: Tensor) -> str:
    """The name of what computed ``output``, passing over changes of shape."""
    step: Any = output.grad_fn
    while type(step).__name__.startswith(("Squeeze", "View", "Select", "Reshape")):
        step = step.next_functions[0][0]
    return type(step).__name__
