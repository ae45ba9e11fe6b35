"""The six commands. Each turns its options into one call of :class:`Project`."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ofal_sklearn
from ofal_sklearn.cli.console import Console, destination, log, shows_progress

if TYPE_CHECKING:
    from ofal_sklearn.project.project import Project

Command = Callable[..., None]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


encoding_option = click.option("--encoding", metavar="NAME", help="Of a text file, if misread.")
file_options = _options(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    encoding_option,
    click.option("--decimal", type=click.Choice([".", ","]), help="If the numbers do not tell."),
    click.option("--day-first/--month-first", default=None, help="If the dates do not tell."),
)
project_options = _options(
    click.argument("project", metavar="PROJECT.ofal"),
    click.option(
        "--data",
        "moved_data",
        metavar="PATH",
        help="The project's own data, after it has moved or been edited.",
    ),
)


@click.group(cls=Console, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors.")
@click.version_option(package_name="ofal-sklearn")
def ofal(quiet: bool) -> None:
    """Label a table or a folder of images from a few examples.

    Begin with fit. Then query and teach in turn, until report says that more labels no longer
    pay, and predict the rest.
    """
    if quiet:
        log.setLevel(logging.WARNING)


@ofal.command()
@click.option("--out", default="ofal-demo", show_default=True, metavar="FOLDER")
def demo(out: str) -> None:
    """Do the whole job on handwritten digits, and leave a report."""
    from ofal_sklearn.project.demo import run_demo

    log.setLevel(logging.WARNING)  # the demo tells its own story
    run_demo(Path(out), click.echo, verbose=shows_progress())


@ofal.command()
@click.argument("data")
@click.option("--out", required=True, metavar="PROJECT.ofal", help="The project file to write.")
@click.option("--label", metavar="COLUMN", help="By default one called label, class or target.")
@click.option("--id", "--id-column", "id_column", metavar="COLUMN", help="What names the rows.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave it out. Repeatable.")
@click.option("--text", multiple=True, metavar="COLUMN", help="Read it as text. Repeatable.")
@click.option("--unlabelled", metavar="MARK", help="A label that means none, such as -1.")
@file_options
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--rounds", type=click.IntRange(0), help="Rounds of learning from unlabelled rows.")
@click.option("--steps", type=click.IntRange(1), help="Training steps in each round.")
@click.option("--device", metavar="NAME", help="A torch device. By default a GPU if there is one.")
@click.option("--backbone", metavar="NAME", help="The timm model that turns photos into features.")
@click.option("--image-size", type=click.IntRange(1), help="The side that the backbone sees.")
@click.option("--force", is_flag=True, help="Replace a project even if it holds answers.")
def fit(data: str, out: str, force: bool, **options: Any) -> None:
    """Read DATA, train on it, and begin a project.

    DATA is a CSV, TSV, Excel or Parquet table whose label cell is empty where unknown; or a folder
    with a subfolder of images for each class, and the rest loose or under unlabeled/; or an .npz
    file. It may have no label yet. If interrupted, the same command goes on from its last round.
    """
    seed, rounds, steps, device = map(options.pop, ["seed", "rounds", "steps", "device"])
    settings = _given(random_state=seed, n_rounds=rounds, initial_steps=steps, round_steps=steps)
    if device:
        from ofal_sklearn.runtime import choose_device

        choose_device(device)  # now, not after the first answers have been given
        settings["estimator"] = ofal_sklearn.MCDropoutClassifier(device=device)
    photos = _given(backbone=options.pop("backbone"), image_size=options.pop("image_size"))
    has_photos = photos or Path(data).is_dir()
    project = ofal_sklearn.Project.fit(
        data,
        out,
        settings=settings,
        embedder=ofal_sklearn.ImageEmbedder(**photos, **_given(device=device))
        if has_photos
        else None,
        overwrite=force,
        verbose=shows_progress(),
        **_given(**options),
    )
    _say_where_it_stands(project, out)


@ofal.command()
@project_options
@click.option("-n", "n_rows", type=click.IntRange(1), default=20, show_default=True, help="Rows.")
@click.option("--out", default="todo.csv", show_default=True, help="Or - for standard output.")
@click.option("--force", is_flag=True, help="Replace a file with answers that were never taught.")
def query(project: str, moved_data: str | None, n_rows: int, out: str, force: bool) -> None:
    """Write the rows most worth labelling, and a page to label them on."""
    table = _open(project, moved_data).query(n_rows, destination(out), overwrite=force)
    if out != "-":
        log.info("Rows to label: %d, in %s or on the page %s.", len(table), out, _page(out))
        log.info("Then run: ofal teach %s %s", project, out)


@ofal.command()
@project_options
@click.argument("todo", metavar="TODO.csv")
@encoding_option
def teach(project: str, moved_data: str | None, todo: str, encoding: str | None) -> None:
    """Store the answers in a to-do file, and retrain.

    The file may be half filled, re-sorted or saved again by a spreadsheet. A label of ? means
    "cannot tell". Teaching it twice changes nothing, and a changed label corrects the first.
    """
    opened = _open(project, moved_data)
    opened.teach(todo, encoding=encoding)
    _say_where_it_stands(opened, project)


@ofal.command()
@project_options
@click.argument("data", required=False)
@click.option("--out", default="-", help="A CSV file. By default -, which is standard output.")
@file_options
def predict(
    project: str, moved_data: str | None, data: str | None, out: str, **options: Any
) -> None:
    """Label every row of DATA, or of the project's own data."""
    table = _open(project, moved_data).predict(data, destination(out), **_given(**options))
    n_users = int((table["source"] == "user").sum())
    if out != "-":
        counts = f"{n_users:,} by you and {len(table) - n_users:,} by the model"
        log.info("Wrote %s. Rows labelled: %s.", out, counts)


@ofal.command()
@project_options
@click.option("--out", default="report.html", show_default=True)
@click.option("--compare", is_flag=True, help="Also test OFAL against other methods. Slow.")
def report(project: str, moved_data: str | None, out: str, compare: bool) -> None:
    """Write a page on how the model is doing and what it doubts."""
    _open(project, moved_data).report(destination(out), compare=compare)
    if out != "-":
        log.info("Wrote %s.", out)


def _open(path: str, moved_data: str | None) -> "Project":
    Path(path).expanduser().stat()  # a mistyped name need not wait for torch
    project = ofal_sklearn.Project.open(path, verbose=shows_progress())
    if moved_data is not None:
        project.use_data(moved_data)
    return project


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def _page(out: str) -> Path:
    return Path(out).with_suffix(".html")


def _say_where_it_stands(project: "Project", name: str) -> None:
    n_labels = project.answers["label"].notna().sum()
    log.info("Saved %s. Labels: %s.", name, f"{n_labels:,}")
    if not project.learner.is_trained:
        log.info("A model takes labels of two classes. Next: ofal query %s", name)
