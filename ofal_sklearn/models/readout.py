"""From a module's raw output to one logit a class, in the order of ``classes_``."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ofal_sklearn.models.draws import DropoutDraws
from ofal_sklearn.runtime import widest_float


def are_numbered(classes: np.ndarray, n_outputs: int) -> bool:
    """Whether each of the sorted ``classes`` is the number of an output."""
    return bool(classes.dtype.kind in "iuf" and classes[0] >= 0 and classes[-1] < n_outputs)


@dataclass
class Readout:
    """Which output stands for which class. A user's module may have outputs to spare."""

    columns: list[int]
    n_outputs: int
    ends_in_softmax: bool

    @classmethod
    def of(cls, module: nn.Module, example: Tensor, classes: np.ndarray) -> "Readout":
        """Run ``module`` on two encoded rows to learn what it gives."""
        try:
            with torch.enable_grad():
                output = module.eval()(example.clone().requires_grad_() + 0)
        except RuntimeError as error:
            raise ValueError(
                f"module cannot take float32 rows of shape {tuple(example.shape[1:])}, which is "
                f"how it is given X: {error}"
            ) from error
        if not isinstance(output, Tensor) or output.ndim != 2 or output.shape[1] < len(classes):
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ValueError(
                f"module returns {found} for 2 rows, but y has {len(classes)} classes. "
                "Give it one output a class."
            )
        n_outputs = output.shape[1]
        # Classes 0, 2 and 7 of a module with ten outputs keep their own, as if it were pretrained.
        columns = (
            classes.astype(int) if are_numbered(classes, n_outputs) else np.arange(len(classes))
        )
        # Read from the last operation, because values cannot tell logits from probabilities.
        ends_in_softmax = type(output.grad_fn).__name__.startswith(("Softmax", "ExpBackward"))
        return cls(columns.tolist(), n_outputs, ends_in_softmax)

    def __call__(self, output: Tensor) -> Tensor:
        if self.ends_in_softmax:
            output = output.clamp_min(torch.finfo(output.dtype).tiny).log()
        return output if self.columns == list(range(self.n_outputs)) else output[..., self.columns]

    def with_classes(self, old: np.ndarray, new: np.ndarray, n_outputs: int) -> "Readout":
        """Old classes keep their outputs; new ones take the spare ones, their own if it is free."""
        column_of = dict(zip(old.tolist(), self.columns, strict=True))
        spare = [column for column in range(n_outputs) if column not in self.columns]
        for label in new.tolist():
            if label not in column_of:
                column_of[label] = spare.pop(spare.index(label) if label in spare else 0)
        return replace(self, columns=[column_of[c] for c in new.tolist()], n_outputs=n_outputs)


class Sampler:
    """Encoded rows to class probabilities of shape ``(n_passes, n_rows, n_classes)``."""

    def __init__(self, draws: DropoutDraws, readout: Readout) -> None:
        self.draws, self.readout = draws, readout

    def __call__(self, encoded: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        logits = self.readout(self.draws(encoded.to(self.draws.device)))
        if dtype == torch.float64:
            dtype = widest_float(logits.device)
        return logits.softmax(-1, dtype=dtype)


class ReadoutLoss(nn.Module):
    """Cross-entropy against class numbers or class probabilities."""

    def __init__(self, readout: Readout) -> None:
        super().__init__()
        self.readout = readout

    def forward(self, output: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.readout(output), targets)
