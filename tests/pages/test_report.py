import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from ofal_sklearn import VAE, OFALAugmenter, Project
from ofal_sklearn.pages.report_facts import Batch, HeldOut, advise, verdict

MARKUP = "<script>document.title='run'</script>"
MISLABELLED = 4
SETTINGS = {
    "augmenter": OFALAugmenter(VAE(n_steps=5), n_per_class=3, max_steps=2, keep_unfinished=True),
    "n_rounds": 1,
    "rounds_per_update": 1,
    "initial_steps": 20,
    "round_steps": 3,
}


def fit(folder, n_labels):
    kinds = np.arange(80) % 2
    table = pd.DataFrame(np.random.default_rng(0).normal(6 * kinds[:, None], size=(80, 2)))
    table = table.set_axis(["a", "<i>b</i>"], axis=1).assign(
        id=[f"r{row}" for row in range(80)],
        day=pd.date_range("2024-01-01", periods=80).astype(str),
        colour=["red", "red", "blue", ""] * 20,
    )
    kinds[MISLABELLED] = 1
    labels = np.where(np.arange(80) < n_labels, np.array([MARKUP, "dog"])[kinds], "")
    table.assign(label=labels).to_csv(folder / "data.csv", index=False)
    return Project.fit(folder / "data.csv", folder / "job.ofal", settings=SETTINGS)


def report_text(project, **options):
    project.report(project.path.with_name("report.html"), **options)
    return project.path.with_name("report.html").read_text(encoding="utf-8")


def test_the_wrong_label_is_doubted_first_and_text_stays_text(tmp_path):
    text = report_text(fit(tmp_path, 30))
    assert text.partition('id="doubts"')[2].partition("<tr><td>")[2].startswith(f"r{MISLABELLED}<")
    assert "<script" not in text
    assert "<i>b" not in text


@pytest.mark.parametrize(
    ("n_labels", "advice"),
    [(0, "More labels will pay"), (1, "More labels will pay"), (80, "Every row has an answer")],
)
def test_with_hardly_any_or_all_labels(tmp_path, n_labels, advice):
    assert advice in report_text(fit(tmp_path, n_labels))


@pytest.mark.parametrize(
    ("n_right", "changed", "advice"),
    [
        ((70, 85), 0.0, "still seem to pay"),
        ((90, 90), 0.005, "no longer seem to pay"),
        ((90, 90), 0.1, "too early to tell"),
    ],
)
def test_advice_follows_the_curve_and_the_last_batch(n_right, changed, advice):
    held_out = HeldOut([40, 80], np.arange(100) < np.array(n_right)[:, None], np.empty(0))
    headline, why = advise(held_out, [Batch(100, 20, 10, changed)], n_free=5)
    assert advice in headline
    assert f"From 40 to 80 labels, a simpler model went from {n_right[0]}% to" in why


def test_a_model_that_foresees_its_own_questions_outweighs_the_curve():
    rising = HeldOut([40, 80], np.arange(100) < np.array([[40], [60]]), np.empty(0))
    assert advise(rising, [Batch(100, 20, 19, 0.005)], n_free=5) == (
        "More labels no longer seem to pay much.",
        "The model foresaw 19 of the last 20 answers, and they changed 0.5% of its predictions.",
    )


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
        "same network on the labels alone: +10.0 points (95% interval +4.0 to +16.0). There is no "
        "clear difference from the best other method, SVC: -1.0 points (95% interval -5.0 to +3.0)."
    )


@pytest.mark.slow
def test_labelling_teaching_and_the_report_in_a_browser(tmp_path):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    project = fit(tmp_path, 30)
    asked = project.query(3, tmp_path / "todo.csv").index
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("requestfailed", lambda request: problems.append(request.url))
        page.goto((tmp_path / "todo.html").as_uri())
        page.keyboard.type("12")
        page.reload()
        page.keyboard.press("?")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "todo.csv")
        assert project.teach(tmp_path / "todo.csv") == 3
        assert project.answers["label"][asked].tolist() == [MARKUP, "dog", None]

        project.report(tmp_path / "report.html", compare=True)
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator("section").first).to_contain_text("points (95% interval")
        expect(page.locator("#curve circle")).to_have_count(5)
        expect(page.locator("#batches + table")).to_contain_text("of 2")
        expect(page.locator("#classes td").first).to_have_text(MARKUP)
        expect(page.locator("#generated")).to_contain_text("→")
        assert page.title() == "Report on data.csv"
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert problems == []
