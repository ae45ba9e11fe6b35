import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ofal_sklearn import VAE, ImageEmbedder, OFALActiveLearner, OFALAugmenter, Project, load, save
from ofal_sklearn.project.database import Database, pack

SETTINGS = {
    "augmenter": OFALAugmenter(VAE(n_steps=5), n_per_class=3, max_steps=2, keep_unfinished=True),
    "n_rounds": 3,
    "rounds_per_update": 1,
    "initial_steps": 25,
    "round_steps": 3,
}
TRUTH = np.array(["=cat", "NA"] * 30)


def write_table(path, n_labels=6):
    centres = 8.0 * (TRUTH == "NA")[:, None]
    table = pd.DataFrame(np.random.default_rng(0).normal(centres, size=(60, 2)), columns=["a", "b"])
    table.insert(0, "sample_id", [f"s{row}" for row in range(60)])
    table.assign(label=np.where(np.arange(60) < n_labels, TRUTH, "")).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    Project.fit(write_table(folder / "data.csv"), folder / "job.ofal", settings=SETTINGS)
    return folder


@pytest.fixture
def project(fitted, tmp_path, monkeypatch):
    """A project that was copied together with its data, and is found in the current folder."""
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Project.open("job.ofal")


def test_predictions_have_every_row_in_order_and_say_whose_label_it_is(project):
    table = project.predict(out="out.csv")
    assert list(table) == ["sample_id", "label", "confidence", "source"]
    assert table["sample_id"].tolist() == [f"s{row}" for row in range(60)]
    assert table["label"].tolist() == TRUTH.tolist()
    assert table["source"].tolist() == ["user"] * 6 + ["model"] * 54
    with open("out.csv", encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["s0", "'=cat", "1.0", "user"]


def test_the_users_label_follows_its_row_into_other_data(project, edit):
    project.teach({59: "dog"})
    shutil.copy("data.csv", "other.csv")
    edit("other.csv", lambda table: table.drop(columns="label").iloc[[59, 59, 0, 30]])
    edit("other.csv", lambda table: table.assign(sample_id=["s59", "twin", "s0", "s30"]))
    table = project.predict("other.csv")
    assert table["source"].tolist() == ["user", "model", "user", "model"]
    assert table["label"][0] == "dog"


def test_a_data_frame_is_read_like_a_file(project):
    table = project.predict(pd.DataFrame({"b": [8.0, 0.0], "a": [8, 0]}), probabilities=True)
    assert table["label"].tolist() == ["NA", "=cat"]
    assert table["confidence"].tolist() == [table["p(NA)"][0], table["p(=cat)"][1]]


def test_a_test_file_is_scored_without_the_rows_that_were_taught(project, edit):
    labels = np.where(np.arange(60) < 51, TRUTH, np.roll(TRUTH, 1))
    edit("data.csv", lambda table: table.assign(label=labels), "test.csv")
    table = project.predict("test.csv", score=True)
    assert (table["label"].tolist(), table["true_label"].tolist()) == (list(TRUTH), list(labels))
    assert table.attrs["score"].accuracy.value == pytest.approx(45 / 54)


def test_answers_that_the_model_never_learnt_are_scored(project, edit):
    def n_scored(**options):
        return (
            project.predict("test.csv", score=True, **options).attrs["score"].by_class["rows"].sum()
        )

    edit("data.csv", lambda table: table.assign(label=TRUTH), "test.csv")
    project.teach({10: None})
    rows = project.check(8)
    project.teach({row: TRUTH[row] for row in rows})
    assert n_scored() == 54
    project.answer({0: None})
    assert n_scored(train=False) == 54
    assert n_scored() == 54 + 1 - 8


def test_reading_options_are_remembered(tmp_path):
    cases = Path(__file__).with_name("cases")
    Project.fit(cases / "thousands_fit.csv", tmp_path / "a.ofal", settings=SETTINGS, decimal=",")
    table = Project.open(tmp_path / "a.ofal").predict(cases / "thousands_new.csv")
    assert table["label"].tolist() == ["heavy", "light"]


def test_from_no_label_to_a_model(tmp_path, edit):
    data, todo = write_table(tmp_path / "data.csv"), tmp_path / "todo.csv"
    edit(data, lambda table: table.drop(columns="label"))
    project = Project.fit(data, tmp_path / "job.ofal", settings=SETTINGS, train=False)
    with pytest.raises(ValueError, match="no model yet.*query and teach"):
        project.predict()
    rows = project.query(6, todo).index
    edit(todo, lambda table: table.assign(label=TRUTH[rows]))
    assert project.teach(todo) == 6
    assert load(project.path).predict()["label"].tolist() == TRUTH.tolist()


def test_cannot_tell_is_never_asked_again_and_corrections_win(project, by_id):
    row = project.query(1).index[0]
    project.teach({row: None, 0: "na"})
    assert sorted(project.query(60).index) == sorted(set(range(6, 60)) - {row})
    assert project.predict().loc[[0, row], "source"].tolist() == ["user", "model"]
    assert by_id(project)["s0"] == "NA"


def test_the_stored_queue_is_what_the_learner_would_ask(project):
    assert project.query(7).index.tolist() == project.learner.query(n_instances=7)[0].tolist()


def test_an_interrupted_fit_goes_on_to_the_same_model(project, monkeypatch):
    put = Database.put

    def stop_at_the_third_round(database, **packed):
        if "model" in packed and packed["model"][0] and len(packed["model"][0].history_) == 3:
            raise KeyboardInterrupt
        put(database, **packed)

    with monkeypatch.context() as patch:
        patch.setattr(Database, "put", stop_at_the_third_round)
        with pytest.raises(KeyboardInterrupt):
            Project.fit("data.csv", "cut.ofal", settings=SETTINGS)
    cut = Project.open("cut.ofal")
    generation = cut.generation
    assert (len(cut.answers), len(cut.learner.history_)) == (6, 2)
    resumed = Project.fit("data.csv", "cut.ofal", settings=SETTINGS)
    assert (resumed.generation, len(resumed.learner.history_)) == (generation, 4)
    pd.testing.assert_frame_equal(resumed.predict(), project.predict())


def test_answers_are_on_disk_before_training_and_the_next_call_catches_up(project, monkeypatch):
    def stop(*args, **kwargs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(OFALActiveLearner, "update", stop)
        with pytest.raises(KeyboardInterrupt):
            project.teach({10: "dog"})
    reopened = Project.open("job.ofal")
    assert (reopened.labels[10], reopened.is_due) == ("dog", True)
    assert "p(dog)" in reopened.predict(probabilities=True)
    assert not project.is_due


def test_moved_data_is_noticed_and_accepted_without_training(project, edit):
    Project.open("job.ofal").use_data(Path("data.csv").rename("first.csv"))
    edit(Path("first.csv").rename("moved.csv"), lambda table: table.iloc[:, ::-1])
    with pytest.raises(ValueError, match="first.csv: .*no longer there.*--data"):
        project.query()
    project.use_data("moved.csv")
    assert not project.is_due
    assert len(project.query(3)) == 3


def test_edited_data_is_noticed_and_trained_on_anew(project, edit):
    project.answer({10: "dog"})
    edit("data.csv", lambda table: table[:0:-1])
    for call in (project.predict, project.query, lambda: project.teach({11: "NA"})):
        with pytest.raises(ValueError, match="1 row gone or edited"):
            call()
    project.use_data("data.csv")
    table = project.predict()
    assert (len(table), table.loc[49, ["sample_id", "label"]].tolist()) == (59, ["s10", "dog"])


def test_checked_rows_are_scored_by_the_model_that_never_saw_them(project, edit):
    with pytest.raises(ValueError, match="no audit.*--check"):
        project.predict(accept=0.8)
    rows = project.query(40, "check.csv", check=True).index
    with pytest.raises(ValueError, match="only the project's own rows"):
        project.predict("data.csv", accept=0.8)
    assert project.query(40, check=True).index.equals(rows)
    edit("check.csv", lambda table: table.assign(label=["dog", *TRUTH[rows[1:]]]))
    project.teach("check.csv")
    accuracy = project.audit.accuracy
    assert (project.audit.n_checked, project.audit_is_current, project.is_due) == (40, True, False)
    assert 0.9 < accuracy.value < 1
    assert project.origins[rows[0]] == "check"
    assert set(project.predict(accept=0.6)["status"]) == {"accept"}

    project.teach({0: "NA", 2: "NA", 4: "NA"})
    reopened = Project.open("job.ofal")
    assert (reopened.audit.accuracy, reopened.audit_is_current) == (accuracy, False)
    by_model = reopened.predict(accept=0.6).query("source == 'model'")
    assert by_model["label"].tolist() == TRUTH[by_model.index].tolist()
    reopened.query(3, check=True)
    assert (reopened.audit.n_checked, reopened.audit_is_current) == (0, True)


def test_undo_and_renaming_reach_the_audit(project):
    rows = project.check(4)
    for row in rows:
        project.answer({row: TRUTH[row]})
    project.undo()
    project.rename_class("NA", "other")
    assert (project.audit.pending.tolist(), project.audit.accuracy.value) == ([rows[3]], 1)


@pytest.mark.parametrize(
    ("change", "n_checked"),
    [
        (lambda project, row: project.undo(), 3),
        (lambda project, row: project.answer({row: TRUTH[row]}), 4),
        (lambda project, row: project.answer({row: None}), 4),
        (lambda project, row: project.rename_class("typo", TRUTH[row]), 4),
        (lambda project, row: (project.answer({row: TRUTH[row]}), project.undo()), 4),
    ],
    ids=["undo", "correction", "cannot tell", "renaming", "undone correction"],
)
def test_changing_a_check_keeps_the_audit_and_its_model(project, change, n_checked):
    *rows, last = project.check(4)
    project.teach({row: TRUTH[row] for row in rows})
    project.teach({last: "typo"})
    change(project, last)
    reopened = Project.open("job.ofal")
    reopened.train()
    assert (reopened.audit_is_current, reopened.audit.n_checked) == (True, n_checked)


def test_a_check_that_was_trained_on_is_unlearnt_by_its_undo(project):
    (row,) = project.check(1)
    batch = project.answer({row: TRUTH[row]})
    project.teach({0: None})
    project.undo(batch)
    assert project.is_due


def test_a_saved_model_is_no_project(tmp_path):
    save(VAE(), tmp_path / "vae.ofal")
    with pytest.raises(ValueError, match="holds a saved VAE, not a project"):
        Project.open(tmp_path / "vae.ofal")


def test_a_folder_of_photos(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(16):
        folder = tmp_path / "photos" / (["dark", "light"][number % 2] if number < 4 else "")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 30, (20, 20, 3), dtype=np.uint8) + 220 * (number % 2)
        Image.fromarray(pixels).save(folder / f"{number:02}.png")
    embedder = ImageEmbedder("test_resnet", image_size=32, pretrained=False, cache=False)
    path = tmp_path / "job.ofal"
    Project.fit(tmp_path / "photos", path, settings=SETTINGS, embedder=embedder)
    table = Project.open(path).predict(tmp_path / "photos").set_index("id")
    assert table.loc[["04.png", "05.png"], "label"].tolist() == ["dark", "light"]
    Project.open(path).report(tmp_path / "report.html")
    assert "data:image/" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_ignored_id_column_is_no_change_to_the_data(tmp_path, edit):
    data = write_table(tmp_path / "data.csv", n_labels=0)
    project = Project.fit(data, tmp_path / "job.ofal", ignore=["sample_id"])
    edit(data, lambda table: table.iloc[:, ::-1])
    todo = project.query(2)
    assert todo["id"].tolist() == [str(row + 1) for row in todo.index]


def test_amounts_are_no_labels(tmp_path):
    with pytest.raises(ValueError, match="data.csv: the labels are continuous"):
        Project.fit(write_table(tmp_path / "data.csv"), tmp_path / "job.ofal", label="a")


@pytest.fixture
def with_excerpt(tmp_path, edit, monkeypatch):
    """A project of 60 rows with a shown column, which counts as long."""
    monkeypatch.setattr("ofal_sklearn.files.dataset.SAMPLE_ROWS", 5)
    monkeypatch.setattr("ofal_sklearn.project.model.QUEUE_LENGTH", 5)
    monkeypatch.setattr("ofal_sklearn.project.source._EXCERPT_GAIN", 1)
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "data.csv", n_labels=20)
    wrong = {"label": lambda table: table["label"].mask(table.index == 19, "=cat")}
    edit("data.csv", lambda table: table.assign(note="former " + table["sample_id"], **wrong))
    return Project.fit("data.csv", "job.ofal", settings=SETTINGS, show=["note"])


def test_an_excerpt_gives_the_same_query_and_report_as_the_whole_table(with_excerpt):
    def outputs():
        project, report = Project.open("job.ofal"), io.StringIO()
        project.report(report)
        return project.query(3).to_csv(), report.getvalue(), "content" in project._database._cache

    *from_excerpt, loaded_all = outputs()
    assert not loaded_all
    assert "former s19" in from_excerpt[1]
    with_excerpt._database.put(excerpt=pack(None))
    assert outputs() == (*from_excerpt, True)


def test_rows_beyond_the_excerpt_have_their_own_cells(with_excerpt, monkeypatch):
    asked = [with_excerpt.query(20), with_excerpt.query(20, check=True)]
    monkeypatch.setattr("ofal_sklearn.files.dataset.SAMPLE_ROWS", 50)
    for todo in [*asked, with_excerpt.query(3, "todo.csv")]:
        assert todo["note"].tolist() == ("former " + todo["id"]).tolist()


def test_edited_cells_leave_no_trace_in_the_excerpt(with_excerpt, edit):
    edit("data.csv", lambda table: table.assign(note="later " + table["sample_id"]))
    with_excerpt.use_data("data.csv")
    todo = with_excerpt.query(3)
    assert todo["note"].tolist() == ("later " + todo["id"]).tolist()
    assert b"former" not in Path("job.ofal").read_bytes()
