"""A scikit-learn classifier around a dropout network that skorch trains."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.inputs import RowsEstimator
from ofal_sklearn.data.labels import find_classes, merge_labels, read_labels
from ofal_sklearn.data.rows import Rows, count, join, map_chunks, sample_rows, take
from ofal_sklearn.data.transaction import all_or_nothing
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.models.copying import deep_copy
from ofal_sklearn.models.draws import DropoutDraws, rows_at_once
from ofal_sklearn.models.masks import survey
from ofal_sklearn.models.networks import add_outputs, build_network, for_inference, is_built_in
from ofal_sklearn.models.own_module import LinearEncoder, OwnClassifier, linear_encoder
from ofal_sklearn.models.perturbations import choose_perturbation, informed_by_labels
from ofal_sklearn.models.readout import Readout, ReadoutLoss, Sampler
from ofal_sklearn.models.replay import Replay
from ofal_sklearn.models.training import Source, StepNet, cosine_rates
from ofal_sklearn.runtime import choose_device, draw_seed, in_float32, seeded

PERTURBATION_SAMPLE = 2_000
# Scaling that was fitted to fewer rows than this is fitted again when they have doubled.
FEW_ROWS = 50
# Peak learning rates. The last is low enough for a module to keep what it has learnt.
BUILT_IN_RATE, OWN_MODULE_RATE, PRETRAINED_RATE = 0.01, 0.003, 0.0003


class MCDropoutClassifier(ClassifierMixin, RowsEstimator):
    """A neural classifier for images and tables that can say how unsure it is.

    Parameters
    ----------
    module : None, str, torch.nn.Module or a function that makes one
        Built in are "cnn", "pooled cnn" (for textures), "mlp" and "paper". None picks the one that
        suits the input. Your own module is copied and trained from the weights it has. It gets
        float32 batches: images as ``(n, c, h, w)`` from 0 to 1, tables scaled. It returns logits,
        log-probabilities or the output of a softmax.
    n_passes : int, default=20
        Dropout passes in :meth:`sample_proba`.
    device : str, default="auto"
        A torch device. "auto" is CUDA when there is one, unless the network is small and dense.
    random_state : int, RandomState or None
        Fixes the weights, the batches and the dropout masks.
    n_steps : int or "auto", default="auto"
        Training steps in :meth:`fit`. "auto" grows with the number of rows.
    batch_size : int, default=128
    learning_rate : float or "auto", default="auto"
        The peak of the cosine schedule. "auto" is 0.01 for the compact CNN and the MLP, 0.0003 for
        a ``pretrained`` module, and 0.003 for any other.
    weight_decay : float, default=0.05
        Of the default optimizer.
    perturbation : "auto", None or callable, default="auto"
        Random changes to each training batch. "auto" chooses them from the data. A callable takes
        and returns a tensor of rows as the module sees them.
    pretrained : bool, default=False
        Your ``module`` was trained on rows as you pass them, so it gets them in that scale.
    optimizer : class or function, optional
        Called with the weights and ``lr=``, as in skorch: ``torch.optim.SGD``, or a
        ``functools.partial`` of it. None is AdamW.
    callbacks : list of skorch callbacks, optional
        Each fit, and each round, is a training run of its own. An epoch is a pass over the rows, or
        ten steps if that is more. No labels are held out, so there is only a ``"train_loss"`` to
        monitor. An ``LRScheduler`` replaces the cosine schedule.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    net_ : skorch.NeuralNet
        Its ``module_`` is the trained network.
    encoding_ : Encoder
        Turns rows into the tensors that the network takes.
    perturbation_ : callable or None
    """

    net_: StepNet
    few_rows_: tuple[Rows, np.ndarray] | None

    def __init__(
        self,
        module: Any = None,
        n_passes: int = 20,
        device: str = "auto",
        random_state: Any = None,
        *,
        n_steps: int | str = "auto",
        batch_size: int = 128,
        learning_rate: float | str = "auto",
        weight_decay: float = 0.05,
        perturbation: Any = "auto",
        pretrained: bool = False,
        optimizer: Any = None,
        callbacks: Any = None,
        verbose: bool = False,
    ) -> None:
        self.module = module
        self.n_passes = n_passes
        self.device = device
        self.random_state = random_state
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.perturbation = perturbation
        self.pretrained = pretrained
        self.optimizer = optimizer
        self.callbacks = callbacks
        self.verbose = verbose

    @all_or_nothing
    @torch.inference_mode(False)
    def fit(self, X: Any, y: Any) -> "MCDropoutClassifier":
        """Train a new network. Every row needs a label; -1 is a class like any other."""
        rows = self._read(X, reset=True)
        labels = read_labels(y, count(rows))
        return self._learn_anew(rows, labels, find_classes(labels))

    @all_or_nothing
    @torch.inference_mode(False)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> "MCDropoutClassifier":
        """Go on training with more rows, which may bring new classes.

        A bounded sample of earlier rows is replayed, so that a few new rows do not make the network
        forget the rest. ``classes`` may announce classes that have no row yet. A network that began
        with under 50 rows starts over whenever they have doubled or bring a new class, so as to
        scale columns properly.
        """
        is_new = not self.__sklearn_is_fitted__()
        rows = self._read(X, reset=is_new)
        labels = read_labels(y, count(rows))
        announced = labels[:0] if classes is None else read_labels(classes, len(classes), "classes")
        if is_new:
            return self._learn_anew(rows, labels, find_classes(merge_labels(labels, announced)))
        self.net_ = self.fork().net_
        n_classes = len(self.classes_)
        self.add_classes(merge_labels(labels, announced))
        if self.few_rows_ is not None:
            self.few_rows_ = (
                join([self.few_rows_[0], rows]),
                merge_labels(self.few_rows_[1], labels),
            )
            has_doubled = len(self.few_rows_[1]) >= 2 * self.n_first_rows_
            if has_doubled or len(self.classes_) > n_classes:
                return self._learn_anew(*self.few_rows_, self.classes_)
        return self._learn(rows, labels)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        check_is_fitted(self)
        return self.classes_[self.apply(lambda rows: self.forward(rows).argmax(1), X)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities of shape ``(n_rows, n_classes)``, from one pass with dropout off."""
        check_is_fitted(self)
        return self.apply(lambda rows: self.forward(rows).softmax(1), X)

    def sample_proba(self, X: Any) -> np.ndarray:
        """Class probabilities of shape ``(n_passes, n_rows, n_classes)``, with dropout on.

        Each pass has one mask for all rows, and the same in every call.
        """
        check_is_fitted(self)
        sampler = self.sampler()
        if not sampler.draws.sites:
            raise ValueError(
                "module has no dropout, so all its passes would be the same. Add a "
                "torch.nn.Dropout layer with p > 0, or use predict_proba."
            )
        return self.apply(sampler, X, axis=1)

    def hidden_features(self, X: Any) -> np.ndarray:
        """What the last dense layer is given for each row, with dropout off."""
        check_is_fitted(self)
        return self.apply(lambda rows: self.inspect(rows)[1], X)

    # What follows works on encoded rows. The rounds and the walk are built on it.

    def encoder_for(self, rows: Rows, preferred: Encoder | None = None) -> Encoder:
        """An encoder that suits the module: ``preferred`` if it does, or else a new one."""
        if self.pretrained:
            return linear_encoder(rows, preferred)
        return preferred or fit_encoder(rows, keep_columns=not is_built_in(self.module))

    @torch.inference_mode(False)
    def start(
        self, rows: Rows, classes: np.ndarray | None, encoding: Encoder | None = None
    ) -> None:
        """Fit the encoding and the perturbation to ``rows``, and make the network, untrained here.

        Without ``classes``, those of a ``pretrained`` module are the numbers of its outputs.
        """
        self._check_settings()
        self._read(rows, reset=True)
        self.seed_ = draw_seed(self.random_state)
        self.encoding_ = self.encoder_for(rows, encoding)
        rng = np.random.default_rng(self.seed_)
        sample = sample_rows(rows, PERTURBATION_SAMPLE, rng, self.encoding_.width)
        defaults = self.encoding_.defaults
        with seeded(self.seed_), in_float32():
            self.perturbation_ = choose_perturbation(
                self.perturbation, defaults.perturbation, self.encoding_.encode(sample)
            )
        with seeded(self.seed_), in_float32():
            design = defaults.network if self.module is None else self.module
            classes = np.arange(0) if classes is None else classes
            module = build_network(design, self.encoding_.shape, len(classes))
            if self.pretrained:
                module = OwnClassifier(module, cast(LinearEncoder, self.encoding_))
                classes = classes if len(classes) else np.arange(module.n_outputs)
            device = choose_device(self.device, module)
            module = module.to(device)
            example = torch.zeros((2, *self.encoding_.shape), device=device)
            self.readout_ = Readout.of(module, example, classes)
        found = survey(module, example[0])
        self.widest_layer_ = max(found.widest_before, found.widest_after)
        self.net_ = StepNet.around(module, ReadoutLoss(self.readout_), device)
        self.classes_ = classes
        self.n_updates_ = 0
        self.replay_ = Replay(np.empty((0, *self.encoding_.shape), np.float32), classes[:0])
        self.n_first_rows_ = count(rows)
        self.few_rows_ = None

    def follow_settings(self) -> None:
        """Let a trained network take on a changed ``device`` or ``perturbation``."""
        self.net_ = StepNet.around(
            self.net_.module_, self.net_.criterion_, choose_device(self.device, self.net_.module_)
        )
        if self.perturbation != "auto":
            self.perturbation_ = choose_perturbation(self.perturbation, "", torch.empty(0))

    @torch.inference_mode(False)
    def fork(self) -> "MCDropoutClassifier":
        """A copy that can train on while this one stays as it is."""
        forked = copy.copy(self)
        module = deep_copy(self.net_.module_)
        forked.net_ = StepNet.around(module, self.net_.criterion_, self.net_.device)
        return forked

    def add_classes(self, labels: np.ndarray) -> None:
        """Give each label that is not yet a class an output of the network."""
        classes = find_classes(merge_labels(self.classes_, labels))
        n_missing = len(classes) - self.readout_.n_outputs
        if n_missing > 0:
            if not is_built_in(self.module):
                raise ValueError(
                    f"module has {self.readout_.n_outputs} outputs, but there are now "
                    f"{len(classes)} classes. Give it one output for every class you may meet."
                )
            add_outputs(self.net_.module_, n_missing)
        n_outputs = max(self.readout_.n_outputs, len(classes))
        self.readout_ = self.readout_.with_classes(self.classes_, classes, n_outputs)
        self.net_ = StepNet.around(self.net_.module_, ReadoutLoss(self.readout_), self.net_.device)
        self.classes_ = classes

    def adapt_perturbation(self, encoded: Tensor, labels: np.ndarray) -> None:
        """Let the labels tell an automatic perturbation which columns to spare."""
        if self.perturbation == "auto":
            self.perturbation_ = informed_by_labels(self.perturbation_, encoded, labels, self.seed_)

    def train(
        self, sources: Sequence[Source], n_steps: int, start: float = 0.0, end: float = 1.0
    ) -> float:
        """Train from ``start`` to ``end`` of the learning-rate schedule; return the final loss."""
        self.n_updates_ += 1
        return self.net_.train_steps(
            sources,
            cosine_rates(self._peak_rate(), n_steps, start, end),
            seed=self.seed_ + self.n_updates_,
            weight_decay=self.weight_decay,
            perturb=self.perturbation_,
            progress="training" if self.verbose else None,
            callbacks=self.callbacks,
            optimizer=self.optimizer,
            is_our_cnn=self.module is None and len(self.encoding_.shape) == 3,
        )

    def apply(self, function: Callable[[Tensor], Tensor], X: Any, axis: int = 0) -> np.ndarray:
        """``function`` of the encoded rows of ``X``, chunk by chunk, joined along ``axis``."""

        def of_chunk(rows: Rows) -> np.ndarray:
            with torch.no_grad():
                return function(self.encoding_.encode(rows)).numpy(force=True)

        return map_chunks(of_chunk, self._read(X), self.encoding_.width, axis)

    def forward(self, encoded: Tensor) -> Tensor:
        """Logits with dropout off."""
        device = torch.device(self.net_.device)
        parts = encoded.split(rows_at_once(self.widest_layer_, device))
        module = for_inference(self.net_.module_)
        return self.readout_(torch.cat([module(part.to(device)) for part in parts]))

    def inspect(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities and hidden features from the same pass."""
        dense = [layer for layer in self.net_.module_.modules() if isinstance(layer, nn.Linear)]
        seen: list[Tensor] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1)))
            for layer in dense[-1:]
        ]
        try:
            with torch.no_grad():
                logits = self.forward(encoded)
        finally:
            for hook in hooks:
                hook.remove()
        one_a_row = sum(map(len, seen)) == len(encoded)
        return logits.softmax(1), torch.cat(seen) if one_a_row else logits

    def sampler(self, n_passes: int | None = None) -> Sampler:
        """A differentiable function from encoded rows to their draws."""
        check_count("n_passes", self.n_passes)
        row = torch.zeros(self.encoding_.shape, dtype=torch.float32, device=self.net_.device)
        draws = DropoutDraws(
            for_inference(self.net_.module_), row, n_passes or self.n_passes, self.seed_
        )
        return Sampler(draws, self.readout_)

    def remember(self, encoded: Tensor, labels: np.ndarray) -> None:
        """Add rows to the sample that later training replays."""
        self.replay_ = self.replay_.including(encoded, labels, self.seed_)

    def _learn_anew(
        self, rows: Rows, labels: np.ndarray, classes: np.ndarray
    ) -> "MCDropoutClassifier":
        self.start(rows, classes)
        if len(labels) < FEW_ROWS:
            self.few_rows_ = copy.deepcopy((take(rows, slice(None)), labels))
        return self._learn(rows, labels)

    def _learn(self, rows: Rows, labels: np.ndarray) -> "MCDropoutClassifier":
        encoded = self.encoding_.encode(rows)
        n_replayed = len(self.replay_)
        if not n_replayed:
            self.adapt_perturbation(encoded, labels)
        batch_size = min(self.batch_size, max(32, len(labels) + n_replayed))
        # New rows get their share of a batch by number, but enough of it to be learnt.
        n_new = round(batch_size * max(0.25, len(labels) / (len(labels) + n_replayed)))
        replayed = torch.tensor(self.replay_.rows)
        sources = [
            Source(encoded, self._codes(labels), max(1, n_new)),
            Source(replayed, self._codes(self.replay_.labels), batch_size - n_new),
        ]
        n_steps = self._n_steps(len(labels))
        if n_replayed:
            loss = self.train(sources, max(1, n_steps // 2), start=0.5)
        else:
            loss = self.train(sources, n_steps)
        if not np.isfinite(loss):
            raise ValueError(
                f"Training diverged: the loss is {loss} at learning_rate={self.learning_rate}. "
                "Lower it, and check that module and perturbation give finite values."
            )
        self.remember(encoded, labels)
        return self

    def _n_steps(self, n_rows: int) -> int:
        if self.n_steps != "auto":
            return int(self.n_steps)
        fewest = self.encoding_.defaults.fit_steps
        return int(np.clip(20 * n_rows // self.batch_size, fewest, 10_000))

    def _peak_rate(self) -> float:
        if self.learning_rate != "auto":
            return float(self.learning_rate)
        if is_built_in(self.module) and self.module != "paper":
            return BUILT_IN_RATE
        return PRETRAINED_RATE if self.pretrained else OWN_MODULE_RATE

    def _codes(self, labels: np.ndarray) -> Tensor:
        return torch.from_numpy(np.searchsorted(self.classes_, labels))

    def _check_settings(self) -> None:
        check_count("n_passes", self.n_passes)
        check_count("n_steps", self.n_steps, auto=True)
        check_count("batch_size", self.batch_size)
        check_range("learning_rate", self.learning_rate, 0, np.inf, auto=True)
        check_range("weight_decay", self.weight_decay, 0, np.inf)
        if self.pretrained and is_built_in(self.module):
            raise ValueError("pretrained=True needs your own trained torch.nn.Module as module.")
        if not (self.optimizer is None or callable(self.optimizer)):
            raise ValueError("optimizer is not valid. Pass a class, such as torch.optim.SGD.")
        if not isinstance(self.callbacks, list | tuple | None):
            raise ValueError(f"callbacks={self.callbacks!r} is not valid. Pass a list of them.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")
