"""Options that several commands share, and how those of ``fit`` become a project."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ofal_sklearn
from ofal_sklearn.cli.console import log, shows_progress

if TYPE_CHECKING:
    from ofal_sklearn.files.dataset import Dataset
    from ofal_sklearn.project.project import Project

Command = Callable[..., None]
# From each option of fit that is a setting of the learner, to its names there.
SETTINGS = {
    "seed": ["random_state"],
    "rounds": ["n_rounds"],
    "class_weight": ["class_weight"],
    "steps": ["initial_steps", "round_steps"],
    "device": ["device"],
}
EMBEDDER_OPTIONS = ("backbone", "image_size")


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _columns(name: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(name, multiple=True, metavar="COLUMN", help=f"{meaning} Repeatable.")


encoding_option = click.option("--encoding", metavar="NAME", help="Of a text file, if misread.")
data_option = click.option(
    "--data",
    "moved_data",
    metavar="PATH",
    help="The project's own data, after it has moved or been edited.",
)
project_options = _options(click.argument("project", metavar="PROJECT.ofal"), data_option)
file_options = _options(
    click.option("--label", metavar="COLUMN", help="By default one called label, class or target."),
    click.option("--unlabelled", metavar="MARK", help="A label that means none, such as -1."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    encoding_option,
    click.option("--decimal", type=click.Choice([".", ","]), help="If the numbers do not tell."),
    click.option("--day-first/--month-first", default=None, help="If the dates do not tell."),
)
fit_options = _options(
    file_options,
    click.option("--id", "--id-column", "id_column", metavar="COLUMN", help="What names the rows."),
    _columns("--ignore", "Neither train on it nor show it."),
    _columns("--show", "Show it, but do not train on it."),
    _columns("--feature", "Train on it, though it looks like an id or a copy of the label."),
    _columns("--text", "Read it as text, though it looks like numbers."),
    click.option("--keep-case/--merge-case", default=None, help="Whether A and a are two classes."),
    click.option(
        "--class-weight", type=click.Choice(["balanced"]), help="Let rare classes count as much."
    ),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="By default 0."),
    click.option("--rounds", type=click.IntRange(0), help="Of learning from unlabelled rows."),
    click.option("--steps", type=click.IntRange(1), help="Training steps in each round."),
    click.option("--device", metavar="NAME", help="A torch device. By default the faster one."),
    click.option(
        "--backbone",
        metavar="NAME",
        help="The pretrained model for photos (timm) or text (sentence-transformers). For text, "
        "none uses words and characters, and downloads nothing.",
    ),
    click.option("--image-size", type=click.IntRange(1), help="The side that the backbone sees."),
)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def open_project(path: str | Path, moved_data: str | None) -> "Project":
    Path(path).expanduser().stat()  # a mistyped name need not wait for pandas
    project = ofal_sklearn.Project.open(path, verbose=shows_progress())
    if moved_data is not None:
        project.use_data(moved_data)
    return project


def begin_project(data: str, out: str | Path, **options: Any) -> "Project":
    """``options`` are the `fit_options`, and other arguments of ``Project.fit``."""
    if device := options["device"]:
        from ofal_sklearn.runtime import choose_device

        choose_device(device)  # now, not after the first answers have been given
    values = given(**{option: options.pop(option) for option in SETTINGS})
    settings = {name: values[option] for option in values for name in SETTINGS[option]}
    chosen = given(**{option: options.pop(option) for option in EMBEDDER_OPTIONS})
    embedder = partial(_choose_embedder, chosen, given(device=device))
    return ofal_sklearn.Project.fit(
        data,
        out,
        settings=settings,
        embedder=embedder,
        verbose=shows_progress(),
        **given(**options),
    )


def differing(project: "Project", **options: Any) -> list[str]:
    """The flags of those `fit_options` that were given, and are not what `project` began with."""

    def stored(option: str) -> Any:
        if option in EMBEDDER_OPTIONS:
            return getattr(project.embedder, option, "none")
        value = project.options.get(SETTINGS.get(option, [option])[0])
        return tuple(value) if isinstance(value, list) else value

    parameters, options = click.get_current_context().command.params, given(**options)
    return [
        "/".join(one.opts[:1] + one.secondary_opts)
        for one in parameters
        if one.name in options and options[one.name] != stored(one.name)
    ]


def _choose_embedder(chosen: dict[str, Any], device: dict[str, Any], dataset: "Dataset") -> Any:
    columns = list(dataset.schema.free_text)
    if not columns or "image_size" in chosen:
        is_wanted = chosen or dataset.schema.kind == "images"
        return ofal_sklearn.ImageEmbedder(**chosen, **device) if is_wanted else None
    if chosen.get("backbone") == "none":
        return None
    if not chosen and importlib.util.find_spec("sentence_transformers") is None:
        log.info(
            "Text is read as words and characters. A pretrained encoder also knows what words "
            'mean, and needs far fewer labels: pip install ".[text]", and fit again.'
        )
        return None
    embedder = ofal_sklearn.TextEmbedder(columns=columns, **chosen, **device)
    log.info("Text is embedded by %s. --backbone names another, or none.", embedder.backbone)
    return embedder
