"""Every snippet in the README and the guides runs, with less training and a tiny backbone."""

import dataclasses
import functools
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import ofal_sklearn
from ofal_sklearn import TextEmbedder
from ofal_sklearn.cli.commands import ofal
from ofal_sklearn.oracle_free.settings import Settings

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]


def tiny_text_embedder(folder):
    tiny = runpy.run_path(str(ROOT / "tests/encoders/tiny_text_model.py"))
    return TextEmbedder(tiny["save_tiny_text_model"](folder / "text-model"), cache=False)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sized = Settings.sized
    brief = {"n_rounds": 1, "initial_steps": 20, "round_steps": 5}
    monkeypatch.setattr(Settings, "sized", lambda *a: dataclasses.replace(sized(*a), **brief))
    tiny = {"image_size": 32, "pretrained": False, "cache": False}
    embedder = functools.partial(ofal_sklearn.ImageEmbedder, "test_vit", **tiny)
    monkeypatch.setattr(ofal_sklearn, "ImageEmbedder", embedder)
    monkeypatch.setattr(ofal_sklearn, "TextEmbedder", lambda: tiny_text_embedder(tmp_path))
    for number, name in enumerate(["cat", "dog", "unlabeled"] * 3):
        Path("photos", name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((9, 9), 25 * number, np.uint8)).save(f"photos/{name}/{number}.jpg")


@pytest.mark.slow
@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_snippet_runs(page, capsys):
    names, snippets = {}, SNIPPET.findall(page.read_text(encoding="utf-8"))
    for language, snippet in snippets:
        if language == "python":
            exec(snippet, names)
            continue
        # make and pip lines are what .ci/run and test_packaging.py do.
        for words in (shlex.split(line, comments=True) for line in snippet.splitlines()):
            if words[:1] == ["ofal"]:
                result = CliRunner().invoke(ofal, words[1:])
                assert result.exit_code == 0, result.output
    lines = capsys.readouterr().out.splitlines()
    assert not [line for line in lines if line.strip() in ("nan", "None", "[]")]
