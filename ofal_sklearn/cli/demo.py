"""The whole job on scikit-learn's bundled digits, with their true labels for an oracle."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from ofal_sklearn import OFALClassifier, Project
from ofal_sklearn.files.errors import DataFileError

N_LABELS, N_TEST_ROWS, BATCH_SIZE = 30, 500, 20
# Less than the default training, which keeps the demo well under a minute on one core.
SETTINGS: dict[str, Any] = {"n_rounds": 6, "initial_steps": 200, "round_steps": 100}
FILES = {"digits.npz", "digits.ofal", "todo.csv", "todo.html", "predictions.csv", "report.html"}


def run_demo(folder: Path, echo: Callable[[str], None] = print, verbose: bool = False) -> None:
    """Fit, query, teach, predict and report in ``folder``, and ``echo`` the accuracy on the way."""
    folder.mkdir(parents=True, exist_ok=True)
    present = {file.name for file in folder.iterdir()}
    if present & FILES and "digits.npz" not in present:
        raise DataFileError(folder, "the demo would replace files in it", "Choose a new folder.")
    digits = load_digits()
    images, truth = digits.images.astype(np.uint8), digits.target.astype(str)
    X, X_test, y, y_test = train_test_split(
        images, truth, test_size=N_TEST_ROWS, stratify=truth, random_state=0
    )
    labelled, _ = train_test_split(
        np.arange(len(y)), train_size=N_LABELS, stratify=y, random_state=0
    )
    known = np.where(np.isin(np.arange(len(y)), labelled), y, "")
    np.savez(folder / "digits.npz", X=X, y=known)

    def show(stage: str, model: Any) -> None:
        echo(f"{stage:<46}accuracy {model.score(X_test, y_test):.1%}")

    echo(f"{len(y):,} handwritten digits, {N_LABELS} with a label. Scored on {N_TEST_ROWS} others.")
    control = OFALClassifier(use_pool=False, random_state=0, **SETTINGS)
    show("Before: the labels alone", control.fit(X, known))
    project = Project.fit(
        folder / "digits.npz",
        folder / "digits.ofal",
        settings=SETTINGS,
        overwrite=True,
        verbose=verbose,
    )
    show("After learning from the unlabelled digits", project.learner)
    project.teach({row: y[row] for row in project.query(BATCH_SIZE).index})
    show(f"After {BATCH_SIZE} answers to its own questions", project.learner)

    project.query(BATCH_SIZE, folder / "todo.csv", overwrite=True)
    project.predict(out=folder / "predictions.csv")
    project.report(folder / "report.html")
    echo(f"The report is {folder / 'report.html'}. To label in the browser while the model learns:")
    echo(f"  ofal label {shlex.quote(str(folder / 'digits.ofal'))}")
