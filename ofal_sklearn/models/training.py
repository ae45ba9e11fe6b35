"""The one training loop: a skorch net fed by ready-made batches, on a learning-rate schedule."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, LRScheduler
from torch import Tensor, nn
from torch.utils.data import IterableDataset
from tqdm.auto import tqdm

from ofal_sklearn.models.copying import deep_copy
from ofal_sklearn.models.fast_step import LightAdamW, QuickLayers
from ofal_sklearn.runtime import has_fast_bfloat16, in_float32, is_usable, keep_on, seeded

WARM_UP_STEPS = 20
BLOCK_VALUES = 2**20
# A pass over a few labels is a single step, whose loss is too noisy for a callback to act on.
MIN_EPOCH_STEPS = 10

Steps = Iterator[tuple[float, tuple[Tensor, Tensor]]]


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

    @property
    def steps_per_epoch(self) -> int:
        """As many steps as draw as many rows as there are."""
        n_rows = sum(len(source.rows) for source in self.sources)
        batch_size = sum(source.per_batch for source in self.sources)
        return max(MIN_EPOCH_STEPS, math.ceil(n_rows / batch_size))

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
            optimizer=LightAdamW,
            train_split=None,
            callbacks="disable",
            verbose=0,
            device=device,
        )
        return net.initialize()

    def __reduce__(self) -> tuple[Any, ...]:
        # skorch pickles the module by itself, which defeats deepcopy and cloudpickle for a class
        # defined in a notebook. A copy on the CPU also loads on any machine.
        return self.revived, (deep_copy(self.module_).cpu(), self.criterion_, self.device)

    @classmethod
    @torch.inference_mode(False)
    def revived(cls, module: nn.Module, criterion: nn.Module, device: str) -> "StepNet":
        """A stored net, on its device if this machine has it, and else on the CPU."""
        return cls.around(deep_copy(module), criterion, device if is_usable(device) else "cpu")

    def train_steps(
        self,
        sources: Sequence[Source],
        rates: np.ndarray,
        seed: int,
        weight_decay: float = 0.0,
        perturb: Callable[[Tensor], Tensor] | None = None,
        progress: str | None = None,
        *,
        callbacks: Sequence[Any] | None = None,
        optimizer: Callable[..., torch.optim.Optimizer] | None = None,
        is_our_cnn: bool = False,
    ) -> float:
        """Take one step at each learning rate, and return the mean loss of the last tenth.

        With skorch's ``callbacks`` or an ``optimizer``, the steps are a training run of skorch's
        own loop. ``weight_decay`` is for the default optimizer, AdamW. ``is_our_cnn`` lets the
        plain loop multiply in bfloat16 on a CPU that has it, while the weights stay float32.
        """
        batches = Batches(sources, len(rates), self.device, perturb)
        bar = tqdm(rates.tolist(), desc=progress, disable=progress is None, leave=False)
        steps = zip(bar, batches, strict=True)
        is_plain = not callbacks and optimizer is None
        default = LightAdamW if is_plain else torch.optim.AdamW
        self.optimizer = optimizer or partial(default, weight_decay=weight_decay)
        self.callbacks, self.lr = list(callbacks or []) or "disable", float(rates.max())
        try:
            with seeded(seed, self.device), in_float32(), torch.enable_grad():
                self.initialize()
                self.module_.train()
                if is_plain:
                    losses = self._run_fast(steps, is_our_cnn)
                else:
                    losses = self._run_skorch(steps, batches)
            return float(torch.stack(losses[-1 - len(losses) // 10 :]).mean())
        finally:
            # The weights are then all there is to store, copy or undo.
            self.module_.eval().zero_grad()
            self.optimizer_.state.clear()

    def _run_fast(self, steps: Steps, is_our_cnn: bool) -> list[Tensor]:
        """skorch's loop reads every loss back, which stalls a GPU, and keeps a record of it."""
        losses, is_cpu = [], torch.device(self.device).type == "cpu"
        quick_layers = QuickLayers(is_our_cnn) if is_cpu else contextlib.nullcontext()
        # Our convolutions take a third less time in bfloat16; dense layers alone gain nothing.
        in_bfloat16 = is_our_cnn and is_cpu and has_fast_bfloat16(self.device)
        # Inside a caller's own autocast block, its cache would hold the first step's weights.
        autocast = torch.autocast("cpu", torch.bfloat16, in_bfloat16, cache_enabled=False)
        for rate, (rows, targets) in steps:
            self.optimizer_.param_groups[0]["lr"] = rate
            self.optimizer_.zero_grad()
            with quick_layers, autocast:
                output = self.module_(rows)
            loss = self.criterion_(output.float() if in_bfloat16 else output, targets)
            loss.backward()
            self.optimizer_.step()
            losses.append(loss.detach())
        return losses

    def _run_skorch(self, steps: Steps, batches: Batches) -> list[Tensor]:
        """What ``partial_fit`` does, except that it swallows Ctrl-C."""
        callbacks = [callback for _, callback in self.callbacks_]
        _refuse_validation(callbacks)
        has_scheduler = any(isinstance(callback, LRScheduler) for callback in callbacks)

        def epoch() -> Iterator[tuple[Tensor, Tensor]]:
            for rate, batch in islice(steps, batches.steps_per_epoch):
                for group in [] if has_scheduler else self.optimizer_.param_groups:
                    group["lr"] = rate
                yield batch

        datasets = {"dataset_train": batches, "dataset_valid": None}
        self.notify("on_train_begin", X=batches, y=None)
        try:
            for _ in range(math.ceil(batches.n_steps / batches.steps_per_epoch)):
                self.notify("on_epoch_begin", **datasets)
                self.run_single_epoch(epoch(), True, "train", self.train_step)
                self.notify("on_epoch_end", **datasets)
        except KeyboardInterrupt:
            # EarlyStopping raises it too, once its patience has run out.
            if not any(isinstance(c, EarlyStopping) and c.misses_ == c.patience for c in callbacks):
                raise
        self.notify("on_train_end", X=batches, y=None)
        records = [record for past in self.history for record in past["batches"]]
        return [torch.tensor(record["train_loss"]) for record in records]


def _refuse_validation(callbacks: Sequence[Any]) -> None:
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        if isinstance(monitor, str) and monitor.startswith("valid_"):
            raise ValueError(
                f"callbacks: {type(callback).__name__} monitors {monitor!r}, but no labels are "
                f"held out. Pass monitor={monitor.replace('valid_', 'train_', 1)!r}."
            )
