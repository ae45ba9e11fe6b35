"""Pictures of seeds, walks and progress. Each takes an optional matplotlib axes and returns it."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from torchvision.utils import make_grid

from ofal_sklearn.active.loop import LearningCurve
from ofal_sklearn.data.labels import rank_in_class, read_partial_labels
from ofal_sklearn.data.rows import Rows, as_rows, count, join, take
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.models.any_estimator import measure_draws
from ofal_sklearn.oracle_free.augmentation import Augmentation
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.walk import uncertainty_of
from ofal_sklearn.oracle_free.walker import Walks

__all__ = ["generated", "history", "latent_uncertainty", "learning_curves", "walk_strip"]

GAP = 2
MAX_POINTS = 2_000


def generated(augmentation: Augmentation, n_pairs: int = 10, ax: Axes | None = None) -> Axes:
    """Seeds above what was generated from them, over as many classes as fit (the paper's figure 1).

    Rows of a table are drawn as strips of their scaled columns.
    """
    seeds, made = (
        np.flatnonzero(~augmentation.is_generated),
        np.flatnonzero(augmentation.is_generated),
    )
    if not len(made):
        raise ValueError("augmentation has no generated row. Its set_aside and shortfall say why.")
    labels = pd.Series(augmentation.y[seeds])
    shown = np.argsort(rank_in_class(labels.to_numpy()), kind="stable")[:n_pairs]
    shown = labels[shown].sort_values(kind="stable").index.to_numpy()
    rows = as_rows(augmentation.X)
    ax = _draw_strips(
        [take(rows, seeds[shown]), take(rows, made[shown])], ["seed", "generated"], ax
    )
    _name_columns(ax, labels[shown].tolist())
    return ax


def walk_strip(
    walks: Walks | Mapping[str, Walks], n_frames: int = 8, ax: Axes | None = None
) -> Axes:
    """Each walk as a strip from its start to its end (the paper's figure 4).

    ``walks`` come from ``augmenter.walk(X, return_paths=True)``. Pass a dict of them to set walks
    with and without the VAE under each other.
    """
    named = walks if isinstance(walks, Mapping) else {"": walks}
    strips, names = [], []
    for name, some in named.items():
        for path in _paths(some.row_paths):
            strips.append(take(path, np.linspace(0, count(path) - 1, n_frames).round().astype(int)))
            names.append(f"{name}\n{count(path) - 1} steps".strip())
    ax = _draw_strips(strips, names, ax)
    _name_columns(ax, ["start", *[""] * (n_frames - 2), "end"])
    return ax


def latent_uncertainty(
    augmenter: OFALAugmenter,
    X: Any,
    y: Any = None,
    walks: Walks | None = None,
    resolution: int = 60,
    ax: Axes | None = None,
) -> Axes:
    """Uncertainty over a 2-D latent space, lighter where higher (the paper's figure 3).

    The rows of ``X`` are dots, coloured by ``y``, and ``walks`` are arrows. ``augmenter`` must be
    fitted, with ``vae=VAE(latent_dim=2)``.
    """
    rows, vae = as_rows(X), getattr(augmenter, "vae_", None)
    if vae is None or len(vae.get_feature_names_out()) != 2:
        raise ValueError("Only a 2-D latent space can be drawn. Fit with vae=VAE(latent_dim=2).")
    shown = np.arange(count(rows))[:: 1 + count(rows) // MAX_POINTS]
    points = vae.transform(take(rows, shown))
    paths = [] if walks is None else _paths(walks.latent_paths)
    everything = np.concatenate([points, *paths])
    xs, ys = np.linspace(everything.min(0) - 0.3, everything.max(0) + 0.3, resolution).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    heights = measure_draws(augmenter.estimator_, vae.inverse_transform(grid), uncertainty_of)

    ax = ax or plt.subplots()[1]
    mesh = ax.pcolormesh(xs, ys, heights.reshape(resolution, -1), cmap="gray", shading="gouraud")
    ax.figure.colorbar(mesh, ax=ax, label="uncertainty (nats)")
    if y is None:
        ax.scatter(points[:, 0], points[:, 1], s=5)
    else:
        is_labelled, labels = read_partial_labels(
            np.asarray(y)[shown], len(shown), augmenter.unlabelled
        )
        classes, (x, y) = np.unique(labels), points[is_labelled].T
        dots = [ax.scatter(x[labels == one], y[labels == one], s=5) for one in classes]
        ax.legend(dots, _plain(classes), markerscale=3, fontsize="small", ncols=2)
    for path in paths:
        ax.plot(
            path[:, 0],
            path[:, 1],
            color="yellow",
            linewidth=1.5,
            marker="*",
            markevery=[0],
            markersize=9,
        )
        ax.quiver(
            *path[:-1].T,
            *np.diff(path, axis=0).T,
            angles="xy",
            scale_units="xy",
            scale=1,
            color="yellow",
            width=0.005,
        )
    ax.set(xlabel="latent 1", ylabel="latent 2")
    return ax


def history(model: Any, ax: Axes | None = None) -> Axes:
    """Validation accuracy as a line and the walks' mean steps as bars, by round (figure 6).

    ``model`` is a fitted :class:`OFALClassifier` or its ``history_``. Without validation data there
    are only the bars.
    """
    rounds = getattr(model, "history_", model)
    ax = ax or plt.subplots()[1]
    has_scores = "validation_score" in rounds
    bars = ax.twinx() if has_scores else ax
    bars.bar(rounds["round"], rounds["mean_steps"], color="0.85")
    bars.set(ylabel="mean steps of a walk (bars)")
    if has_scores:
        scores = 100 * rounds["validation_score"]
        ax.plot(rounds["round"], scores, marker="o")
        ax.axhline(scores.iloc[0], color="0.3", linestyle="--", linewidth=1)
        ax.set(ylabel="accuracy, % (line)", zorder=bars.get_zorder() + 1, facecolor="none")
    ax.set(xlabel="round (0: labels only)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def learning_curves(
    curves: LearningCurve | Mapping[str, LearningCurve | Sequence[LearningCurve]],
    ax: Axes | None = None,
) -> Axes:
    """Accuracy against labels used. Several runs under one name give their mean and range."""
    named = curves if isinstance(curves, Mapping) else {"": curves}
    ax = ax or plt.subplots()[1]
    lines = []
    for runs in named.values():
        runs = [runs] if isinstance(runs, LearningCurve) else runs
        points = pd.concat([pd.Series(run.scores, run.n_labels, dtype=float) for run in runs])
        scores = (100 * points.dropna()).groupby(level=0).agg(["mean", "min", "max"])
        lines += ax.plot(scores.index, scores["mean"], marker=".")
        ax.fill_between(
            scores.index,
            scores["min"],
            scores["max"],
            color=lines[-1].get_color(),
            alpha=0.15,
            linewidth=0,
        )
    if any(named):
        ax.legend(lines, _plain(list(named)))
    ax.set(xlabel="labels used", ylabel="accuracy, %")
    return ax


def _paths(paths: list[Any]) -> list[Any]:
    if not paths:
        raise ValueError("These walks have no paths. Call walk with return_paths=True.")
    return paths


def _draw_strips(strips: list[Rows], names: list[str], ax: Axes | None) -> Axes:
    rows = join(strips)
    tiles = fit_encoder(rows).encode(rows)
    is_table = tiles.ndim == 2
    if is_table:
        tiles = torch.sigmoid(tiles)[:, None, :, None].expand(-1, -1, -1, 8)
    tiles = tiles[:, :3] if tiles.shape[1] >= 3 else tiles[:, :1]
    n_columns = count(strips[0])
    picture = make_grid(tiles, nrow=n_columns, padding=GAP, pad_value=1).permute(1, 2, 0)
    ax = (
        ax
        or plt.subplots(figsize=(1.2 + 0.8 * n_columns, 0.5 + 0.8 * len(strips)), layout="tight")[1]
    )
    aspect = tiles.shape[2] / tiles.shape[3]
    ax.imshow(
        picture.numpy(),
        extent=(-0.5, n_columns - 0.5, len(strips) - 0.5, -0.5),
        aspect="auto" if is_table else aspect,
        interpolation="nearest",
    )
    ax.set_yticks(range(len(strips)), _plain(names))
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return ax


def _name_columns(ax: Axes, names: list[Any]) -> None:
    ax.set_xticks(range(len(names)), _plain(names))


def _plain(names: Any) -> list[str]:
    """Users' names as text: matplotlib would read a pair of dollar signs as a formula."""
    return [str(name).replace("$", r"\$") for name in names]
