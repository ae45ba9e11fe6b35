"""The commands. Each turns its options into a call or two of :class:`Project`."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ofal_sklearn.cli.console import Console, destination, log, shows_progress
from ofal_sklearn.cli.options import (
    begin_project,
    data_option,
    differing,
    encoding_option,
    file_options,
    fit_options,
    given,
    open_project,
    project_options,
)

if TYPE_CHECKING:
    from ofal_sklearn.project.project import Project


@click.group(cls=Console, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors.")
@click.version_option(package_name="ofal-sklearn")
def ofal(quiet: bool) -> None:
    """Label a table, texts or images from a few examples.

    Begin with label, which opens a page in the browser. Or, to work in files: fit, then query and
    teach in turn until report says that more labels no longer pay, and predict the rest.
    """
    if quiet:
        log.setLevel(logging.WARNING)


@ofal.command()
@click.option("--out", default="ofal-demo", show_default=True, metavar="FOLDER")
def demo(out: str) -> None:
    """Do the whole job on handwritten digits, and leave a report."""
    from ofal_sklearn.cli.demo import run_demo

    log.setLevel(logging.WARNING)  # the demo tells its own story
    run_demo(Path(out), click.echo, verbose=shows_progress())


@ofal.command()
@click.argument("target", metavar="DATA_OR_PROJECT")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default any free one.")
@click.option("--out", metavar="PROJECT.ofal", help="The project of DATA. By default beside it.")
@data_option
@fit_options
def label(
    target: str,
    no_browser: bool,
    port: int,
    out: str | None,
    moved_data: str | None,
    **options: Any,
) -> None:
    """Label in the browser while the model learns.

    DATA is as for fit, and needs no label. The first time, it begins a project, for which the
    options of fit count; after that, the same command goes on with it. Other options begin it
    anew, unless it has answers.
    """
    from ofal_sklearn.storage import is_project
    from ofal_sklearn.web.server import serve

    path = Path(target).expanduser().resolve()
    if path.suffix == ".ofal" or (path.is_file() and is_project(path)):
        if unused := given(out=out, **options):
            raise click.UsageError(f"A project has its options already: {', '.join(unused)}.")
        project = open_project(target, moved_data)
    else:
        beside = path.with_name(f"{path.name if path.is_dir() else path.stem}.ofal")
        file = Path(out).expanduser() if out else beside
        project = _go_on_or_begin(target, file, options)
    serve(project, port=port, open_browser=not no_browser, announce=click.echo)


@ofal.command()
@click.argument("data")
@click.option("--out", required=True, metavar="PROJECT.ofal", help="The project file to write.")
@fit_options
@click.option("--force", is_flag=True, help="Start anew even if the project holds answers.")
def fit(data: str, out: str, force: bool, **options: Any) -> None:
    """Read DATA, train on it, and begin a project.

    DATA is a CSV, TSV, Excel, Parquet or JSON Lines table whose label cell is empty where unknown;
    or a folder with a subfolder of images or .txt files for each class, and the rest loose or under
    unlabeled/; or an .npz file. It may have no label yet. If interrupted, the same command goes on
    from its last round.
    """
    _tell_where_it_stands(begin_project(data, out, overwrite=force, **options), out)


@ofal.command()
@project_options
@click.option("-n", "n_rows", type=click.IntRange(1), help="Rows to label. By default 20.")
@click.option("--check", type=click.IntRange(1), metavar="N", help="Draw N rows for the audit.")
@click.option("--out", default="todo.csv", show_default=True, help="Or - for standard output.")
@click.option("--force", is_flag=True, help="Replace a file with answers that were never taught.")
def query(
    project: str, moved_data: str | None, n_rows: int, check: int | None, out: str, force: bool
) -> None:
    """Write the rows most worth labelling, and a page to label them on.

    With --check, the rows are drawn at random instead, and their answers measure how right the
    model is, for report and predict --accept.
    """
    if n_rows and check:
        raise click.UsageError("Choose -n or --check: each gives the number of rows.")
    table = open_project(project, moved_data).query(
        check or n_rows or 20, destination(out), check=bool(check), overwrite=force
    )
    if out != "-":
        task, page = "check" if check else "label", Path(out).with_suffix(".html")
        log.info("Rows to %s: %d, in %s or on the page %s.", task, len(table), out, page)
        log.info("Then run: %s", shlex.join(["ofal", "teach", project, out]))


@ofal.command()
@project_options
@click.argument("todo", metavar="[TODO.csv]", required=False)
@click.option("--set", "pairs", multiple=True, metavar="ID=LABEL", help="Label a row. Repeatable.")
@click.option("--undo", is_flag=True, help="Take back the last batch of answers.")
@encoding_option
def teach(
    project: str,
    moved_data: str | None,
    todo: str | None,
    pairs: tuple[str, ...],
    undo: bool,
    encoding: str | None,
) -> None:
    """Store the answers in a to-do file, and retrain.

    The file may be half filled, re-sorted or saved again by a spreadsheet. A label of ? means
    "cannot tell". No line is taught twice, and a changed label corrects the first.
    """
    if bool(todo) + bool(pairs) + undo != 1:
        raise click.UsageError("Give one of a to-do file, --set ID=LABEL and --undo.")
    opened = open_project(project, moved_data)
    if undo:
        opened.dataset  # noqa: B018 - changed data is refused before the undo, not after it
        log.info("Answers taken back: %d.", len(opened.undo()))
        opened.train()
    else:
        answers = todo or _split_pairs(pairs, set(opened.dataset.ids))
        opened.teach(answers, encoding=encoding, origin="command", allow_empty=False)
    if opened.audit_is_current and opened.audit and opened.audit.n_checked:
        log.info("By the checks so far, the model's accuracy is %s.", opened.audit.accuracy)
    _tell_where_it_stands(opened, project)


@ofal.command()
@project_options
@click.argument("data", required=False)
@click.option("--out", default="-", help="A CSV file. By default -, which is standard output.")
@click.option(
    "--accept",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Add the column status: accept for rows that are together this right, by the audit.",
)
@click.option("--probabilities", is_flag=True, help="Add the probability of every class.")
@click.option("--score", is_flag=True, help="Test the model on the labels in DATA.")
@file_options
def predict(
    project: str, moved_data: str | None, data: str | None, out: str, **options: Any
) -> None:
    """Label every row of DATA, or of the project's own data."""
    table = open_project(project, moved_data).predict(data, destination(out), **given(**options))
    n_users = int((table["source"] == "user").sum())
    if out != "-":
        counts = f"{n_users:,} by you and {len(table) - n_users:,} by the model"
        log.info("Wrote %s. Rows labelled: %s.", out, counts)
    if options["score"]:
        click.echo(table.attrs["score"].text, err=out == "-")


@ofal.command()
@project_options
@click.option("--out", default="report.html", show_default=True)
@click.option("--compare", is_flag=True, help="Also test OFAL against other methods. Slow.")
def report(project: str, moved_data: str | None, out: str, compare: bool) -> None:
    """Write a page on how right the model is, and whether more labels pay."""
    open_project(project, moved_data).report(destination(out), compare=compare)
    if out != "-":
        log.info("Wrote %s.", out)


@ofal.command()
@click.argument("project", metavar="PROJECT.ofal")
def history(project: str) -> None:
    """List every answer as CSV: when, which row, old and new label, and from where."""
    from ofal_sklearn.files.spreadsheet_csv import write_csv

    write_csv(open_project(project, None).history(), destination("-"))


def _go_on_or_begin(data: str, file: Path, options: dict[str, Any]) -> "Project":
    if file.exists():
        project = open_project(file, None)
        if not (flags := ", ".join(differing(project, **options))):
            log.info("Going on with %s, and the options that it began with.", file)
            project.use_data(data)
            return project
        if set(project.history()["origin"]) - {"data"}:
            raise click.UsageError(
                f"{file} has answers, and began with other options than {flags}. Leave those out "
                "to go on, or begin another project with --out."
            )
        log.info("%s has no answers yet, so it begins anew with only the options given now.", file)
    project = begin_project(data, file, train=False, **options)
    log.info("Answers are stored in %s.", file)
    return project


def _split_pairs(pairs: tuple[str, ...], ids: set[str]) -> dict[str, str]:
    answers = {}
    for pair in pairs:
        # An id and a label may both hold "=".
        cuts = [at for at, letter in enumerate(pair[:-1]) if letter == "="]
        if not cuts:
            raise click.UsageError(f"--set {pair!r} is not ID=LABEL.")
        cut = next((at for at in cuts if pair[:at] in ids), cuts[0])
        answers[pair[:cut]] = pair[cut + 1 :]
    return answers


def _tell_where_it_stands(project: "Project", name: str) -> None:
    n_labels = sum(label is not None for label in project.labels.values())
    log.info("Saved %s. Labels: %s.", name, f"{n_labels:,}")
    if project.results is None or project.results.proba is None:
        log.info("A model takes labels of two classes. Next: ofal label %s", shlex.quote(name))
