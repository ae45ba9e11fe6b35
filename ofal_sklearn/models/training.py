"""The one training loop: a skorch net fed by ready-made batches, on a learning-rate schedule."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from torch import Tensor, nn
from torch.utils.data import IterableDataset
from tqdm.auto import tqdm

from ofal_sklearn.runtime import is_usable, keep_on, seeded

WARM_UP_STEPS = 20
BLOCK_VALUES = 2**20


@dataclass
class Source:
    """Encoded rows, their targets, and how many of them go into each batch.

    With ``weights``, rows are drawn in proportion to them; without, each in turn.
    """

    rows: Tensor
    targets: Tensor
    per_batch: int
    weights: Tensor | None = None


def cosine_rates(peak: float, n_steps: int, start: float = 0.0, end: float = 1.0) -> np.ndarray:
    """Learning rates along the part from ``start`` to ``end`` of a cosine that falls to zero."""
    progress = np.linspace(start, end, n_steps, endpoint=False)
    # Each call starts a new optimiser, whose first steps would otherwise be too bold.
    warm_up = np.minimum(1, np.arange(1, n_steps + 1) / min(WARM_UP_STEPS, 1 + n_steps // 10))
    return peak * warm_up * (1 + np.cos(np.pi * progress)) / 2


class Batches(IterableDataset):
    """One batch a step, mixed from all sources.

    Rows are gathered and perturbed for many steps at once and then sliced, which takes the data
    loader's cost out of a step.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        n_steps: int,
        device: str,
        perturb: Callable[[Tensor], Tensor] | None,
    ) -> None:
        self.sources = [
            replace(
                source, rows=keep_on(device, source.rows), targets=keep_on(device, source.targets)
            )
            for source in sources
            if len(source.rows) and source.per_batch
        ]
        self.n_steps, self.device, self.perturb = n_steps, device, perturb

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        orders = [self._order(source) for source in self.sources]
        batch_values = sum(source.per_batch * source.rows[0].numel() for source in self.sources)
        block_steps = max(1, BLOCK_VALUES // batch_values)
        for block in zip(*(order.split(block_steps) for order in orders), strict=True):
            rows = self._gather([source.rows for source in self.sources], block)
            targets = self._gather([source.targets for source in self.sources], block)
            if self.perturb is not None:
                rows = self.perturb(rows.flatten(0, 1)).reshape(rows.shape)
            yield from zip(rows, targets, strict=True)

    def _order(self, source: Source) -> Tensor:
        """Row numbers of shape (steps, per_batch)."""
        needed, available = self.n_steps * source.per_batch, len(source.rows)
        if source.weights is None:
            order = torch.rand(math.ceil(needed / available), available).argsort(1).flatten()
        else:
            order = source.weights.multinomial(needed, replacement=True)
        return order[:needed].view(self.n_steps, -1).to(source.rows.device)

    def _gather(self, tensors: list[Tensor], block: Sequence[Tensor]) -> Tensor:
        picked = [
            tensor.index_select(0, order.flatten().to(tensor.device)).unflatten(0, order.shape)
            for tensor, order in zip(tensors, block, strict=True)
        ]
        return torch.cat([part.to(self.device) for part in picked], dim=1)


class StepNet(NeuralNet):
    """A skorch net that trains for a number of steps and is left in evaluation mode."""

    @classmethod
    def around(cls, module: nn.Module, criterion: nn.Module, device: str) -> "StepNet":
        """An initialised net that owns ``module``."""
        net = cls(
            module.eval(),
            criterion=criterion,
            optimizer=torch.optim.AdamW,
            optimizer__fused=torch.device(device).type in ("cpu", "cuda"),
            train_split=None,
            callbacks="disable",
            verbose=0,
            device=device,
        )
        return net.initialize()

    def __reduce__(self) -> tuple[Any, ...]:
        # skorch pickles the module by itself, which defeats deepcopy and cloudpickle for a class
        # defined in a notebook. A copy on the CPU also loads on any machine.
        on_cpu = self.module_ if self.device == "cpu" else copy.deepcopy(self.module_).cpu()
        return self.revived, (on_cpu, self.criterion_, self.device)

    @classmethod
    def revived(cls, module: nn.Module, criterion: nn.Module, device: str) -> "StepNet":
        """A stored net, on its device if this machine has it, and else on the CPU."""
        return cls.around(module, criterion, device if is_usable(device) else "cpu")

    def train_steps(
        self,
        sources: Sequence[Source],
        rates: np.ndarray,
        seed: int,
        weight_decay: float = 0.0,
        perturb: Callable[[Tensor], Tensor] | None = None,
        progress: str | None = None,
    ) -> float:
        """Take one step at each learning rate, and return the mean loss of the last tenth."""
        batches = Batches(sources, len(rates), self.device, perturb)
        self._rates = tqdm(rates.tolist(), desc=progress, disable=progress is None, leave=False)
        self.optimizer_.param_groups[0]["weight_decay"] = weight_decay
        self.history.clear()
        self._losses: list[Tensor] = []
        try:
            # Not partial_fit, which swallows Ctrl-C.
            with seeded(seed, self.device), torch.enable_grad():
                self.fit_loop(batches, epochs=1)
            return float(torch.stack(self._losses[-1 - len(rates) // 10 :]).mean())
        finally:
            # The weights are then all there is to store, copy or undo.
            self.optimizer_.zero_grad()
            self.optimizer_.state.clear()
            self.module_.eval()
            del self._rates, self._losses

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        return dataset if training else super().get_iterator(dataset, training)

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        # skorch's own loop reads every loss back, which stalls a GPU, and keeps a record of it.
        if iterator is None:
            return
        self.module_.train()
        for rate, batch in zip(self._rates, iterator, strict=True):
            self.optimizer_.param_groups[0]["lr"] = rate
            self._losses.append(step_fn(batch)["loss"].detach())

    def train_step(self, batch: tuple[Tensor, Tensor], **fit_params: Any) -> dict[str, Tensor]:
        rows, targets = batch
        self.optimizer_.zero_grad()
        loss = self.get_loss(self.infer(rows), targets, X=rows, training=True)
        loss.backward()
        self.optimizer_.step()
        return {"loss": loss}
