import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from ofal_sklearn import VAE, LearningCurve, MCDropoutClassifier, OFALAugmenter, plot


@pytest.fixture(scope="module")
def fitted(digits):
    X, y = digits[0][:300].reshape(-1, 8, 8), digits[1][:300]
    settings = {"n_per_class": 2, "max_tries": 1, "keep_unfinished": True, "random_state": 0}
    classifier = MCDropoutClassifier("mlp", n_steps=60)
    return X, y, OFALAugmenter(VAE(2, n_steps=30), classifier, **settings).fit(X, y)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


def test_seeds_stand_above_what_was_generated(fitted, ax):
    X, _, augmenter = fitted
    new = augmenter.transform(X)
    assert plot.generated(new, ax=ax) is ax
    assert [label.get_text() for label in ax.get_xticklabels()] == list("0123456789")
    picture, first = ax.images[0].get_array()[..., 0] * 16, np.flatnonzero(new.y == 0)
    np.testing.assert_allclose(picture[2:10, 2:10], new.X[first[0]])
    np.testing.assert_allclose(picture[12:20, 2:10], new.X[first[2]])


def test_walks_are_strips_and_arrows(fitted, ax):
    X, y, augmenter = fitted
    walks = augmenter.walk(X[:3], return_paths=True)
    assert plot.walk_strip({"a": walks, "b": walks}, n_frames=5).images[0].get_array().shape == (
        62,
        52,
        3,
    )
    assert plot.latent_uncertainty(augmenter, X, y, walks, resolution=9, ax=ax) is ax
    assert [arrows.N for arrows in ax.collections[-3:]] == walks.n_steps.tolist()
    with pytest.raises(ValueError, match="return_paths=True"):
        plot.walk_strip(augmenter.walk(X[:1]))


def test_history_shows_accuracy_and_steps(ax):
    rounds = pd.DataFrame(
        {"round": [0, 1], "mean_steps": [np.nan, 4], "validation_score": [0.5, 1]}
    )
    plot.history(rounds, ax)
    assert ax.lines[0].get_ydata().tolist() == [50, 100]
    assert ax.figure.axes[1].patches[1].get_height() == 4


def test_runs_under_one_name_are_averaged_and_the_name_stays_text(ax):
    runs = [LearningCurve([0, 5, 10], [np.nan, 0.4, score]) for score in (0.6, 0.8)]
    plot.learning_curves({r"$\nonsense$": runs}, ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[5, 40], [10, 70]])
