import html
import io
import os
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ofal_sklearn import VAE, Audit, OFALAugmenter, Project
from ofal_sklearn.cli.commands import ofal
from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.pages.report import verdict, write_report

MARKUP = "<script>document.title='run'</script>"
NAMES = np.array([MARKUP, "dog"], dtype=object)
MISLABELLED, N_LABELS = 4, 60
LETTER = "Dear reader, " + "this goes on and on, " * 30 + "and here it ends."
KINDS = np.arange(400) % 4 // 3


def write_data(path, n_labels, **more):
    table = pd.DataFrame(np.random.default_rng(0).normal(8 * KINDS[:, None], size=(400, 2)))
    table = table.set_axis(["a", "<i>b</i>"], axis=1).assign(
        id=[f"r{row}" for row in range(400)],
        day=pd.date_range("2024-01-01", periods=400).astype(str),
        colour=["red", "red", "blue", "", "green"] * 80,
        **more,
    )
    labels = np.where(np.arange(400) < n_labels, NAMES[KINDS], "")
    labels[MISLABELLED] = labels[MISLABELLED] and "dog"
    table.assign(label=labels).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """What a project would keep of a model that is right on every row."""
    more = {f"c{column}": np.arange(400) * column % 7 for column in range(1, 57)}
    path = write_data(tmp_path_factory.mktemp("report") / "data.csv", N_LABELS, **more, note=LETTER)
    dataset, proba = read_dataset(path), np.where(np.eye(2)[KINDS], 0.995, 0.005)
    facts = {"labelled": np.arange(N_LABELS), "held_out_proba": proba[:N_LABELS]}
    return {
        "dataset": dataset,
        "labels": dict(enumerate(dataset.y[:N_LABELS])),
        "proba": proba,
        "classes": list(NAMES),
        "facts": facts | {"batches": []},
        "project_name": "my job.ofal",
    }


def report(stored, **changes):
    write_report(page := io.StringIO(), **stored | changes)
    return page.getvalue()


def words(page, section):
    part = re.search(f'id="{section}">(.*?)</(section|details)>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())


def test_without_an_audit_it_opens_with_an_estimate_beside_the_baseline(stored):
    page = report(stored)
    opening = words(page, "accuracy")
    assert re.match(r"An estimate, not a measurement about 9\d%", opening)
    assert re.search(f"commonest class, “{re.escape(MARKUP)}” 7[3-6]%", opening)
    assert "ofal query 'my job.ofal' --check 150" in opening
    assert "<script" not in page
    assert "<i>b" not in page


def test_an_audit_speaks_only_for_the_model_that_it_froze(stored):
    audit = Audit.from_proba(stored["proba"], NAMES, rows=np.arange(N_LABELS, 400), random_state=0)
    rows = audit.ask(150)
    audit.tell(rows, NAMES[KINDS[rows]])
    current = words(report(stored, audit=audit, audit_is_current=True), "accuracy")
    assert current.startswith("Measured by an audit 100.0%")
    assert f"{audit.accuracy.low:.1%} to 100.0%" in current
    assert "340 of 340 rows (100%) need no review" in current
    later = words(report(stored, audit=audit, audit_is_current=False), "accuracy")
    assert later.startswith("An estimate")
    assert "An earlier model was audited at 100.0%" in later


def test_a_class_that_only_the_audit_found_leads_the_classes_and_the_advice(stored):
    audit = Audit.from_proba(stored["proba"], NAMES, rows=np.arange(N_LABELS, 400), random_state=0)
    rows = audit.ask(100)
    audit.tell(rows, np.where(rows % 10, NAMES[KINDS[rows]], "emu"))
    page = report(stored, audit=audit, audit_is_current=True)
    assert "By the model emu 0%" in words(page, "classes")
    assert "“emu” has 0 of the 60 labels" in words(page, "advice")


def test_it_asks_for_no_more_checks_than_there_are_rows(stored):
    page = report(stored, labels=dict(enumerate(NAMES[KINDS[:330]])))
    assert words(page, "accuracy").endswith("--check 70")


def test_a_label_with_weaker_evidence_against_it_is_listed_apart(stored):
    held_out = stored["facts"]["held_out_proba"].copy()
    held_out[8] = [0.3, 0.7]
    page = report(stored, facts=stored["facts"] | {"held_out_proba": held_out})
    assert words(page, "suspects").startswith("One label looks wrong")
    assert words(page, "doubtful").startswith("1 more label is worth a second look")
    assert words(page, "doubtful").endswith("--set r8=dog")
    assert 'id="doubtful"' not in report(stored)


def test_a_label_that_looks_wrong_is_shown_whole_until_it_is_corrected(stored):
    shown = words(report(stored), "suspects")
    assert shown.startswith("One label looks wrong")
    assert LETTER in shown
    assert all(f" c{column} " in shown for column in range(1, 57) if column % 7)
    command = shlex.split(shown[shown.index("ofal teach") :])
    assert command == ["ofal", "teach", "my job.ofal", "--set", f"r{MISLABELLED}={MARKUP}"]
    assert 'id="suspects"' not in report(stored, labels=stored["labels"] | {MISLABELLED: MARKUP})


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"labels": {}, "proba": None, "classes": []}, "too early to say"),
        ({"labels": {0: MARKUP, 3: "dog", 5: None}}, "too early to say"),
        ({"labels": dict(enumerate(NAMES[KINDS]))}, "Every row has your answer"),
        ({"labels": dict.fromkeys(range(60), "pet"), "classes": ["pet", "pet"]}, "not clearly"),
        ({"facts": {"labelled": np.arange(60), "held_out_proba": None, "batches": []}}, "an audit"),
    ],
    ids=["no label", "two labels", "all labels", "classes merged into one", "no opinions"],
)
def test_with_little_to_judge_by(stored, changes, expected):
    assert expected in words(report(stored, **changes), "accuracy")


def test_the_verdict_names_the_control_and_the_best_other_method():
    table = pd.DataFrame(
        [
            [0.9, np.nan, np.nan, np.nan, "", 100],
            [0.8, 0.1, 0.04, 0.16, "OFAL is better", 100],
            [0.91, -0.01, -0.05, 0.03, "no clear difference", 100],
        ],
        ["OFAL", "labels only", "SVC"],
        ["accuracy", "gain", "gain_low", "gain_high", "verdict", "n_scored"],
    )
    assert verdict(table) == (
        "OFAL got 90.0% of your 100 labels right when they were held out. It is better than the "
        "same model on the labels alone: +10.0 points (95% interval +4.0 to +16.0). There is no "
        "clear difference from the best other method, SVC: -1.0 points (95% interval -5.0 to +3.0)."
    )


@pytest.mark.slow
def test_a_real_project_in_a_browser_and_the_command_that_corrects_it(tmp_path, monkeypatch):
    from playwright.sync_api import expect, sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    monkeypatch.chdir(tmp_path)
    augmenter = OFALAugmenter(VAE(n_steps=5), n_per_class=3, max_steps=2, keep_unfinished=True)
    settings = {"augmenter": augmenter, "n_rounds": 1, "initial_steps": 20, "round_steps": 3}
    data = write_data(tmp_path / "data.csv", N_LABELS)
    project = Project.fit(data, "job.ofal", settings=settings | {"random_state": 0})
    project.answer({row: NAMES[KINDS[row]] for row in (100, 103)})
    project.report("report.html", compare=True)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("requestfailed", lambda request: problems.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator("section").first).to_contain_text("An estimate")
        expect(page.locator("#comparison")).to_contain_text("points (95% interval")
        expect(page.locator("#batches")).to_contain_text("2 of 2")
        expect(page.locator("#classes")).to_contain_text(MARKUP)
        expect(page.locator("#generated")).to_contain_text("→")
        command = page.locator("#suspects .command").inner_text()
        assert page.title() == "Report on data.csv"
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert problems == []
    assert CliRunner().invoke(ofal, shlex.split(command)[1:]).exit_code == 0
    assert project.labels[MISLABELLED] == MARKUP
