import csv
import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ofal_sklearn import VAE, ImageEmbedder, OFALAugmenter, Project, load, save
from ofal_sklearn.oracle_free.rounds import Rounds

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


def edit(path, change):
    table = pd.read_csv(path, dtype=object, keep_default_na=False)
    change(table).to_csv(path, index=False)


def fill(path, n_answers=None):
    def answer(todo):
        todo.loc[todo.index[:n_answers], "label"] = TRUTH[todo["id"].str[1:].astype(int)][
            :n_answers
        ]
        return todo

    edit(path, answer)


def answers_by_id(project):
    return dict(zip(project.answers["id"], project.answers["label"], strict=True))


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


@pytest.fixture
def interrupt_round(monkeypatch):
    def interrupt(number):
        run_next = Rounds._run_next

        def run_or_stop(rounds, *args):
            if len(rounds.history) == number:
                monkeypatch.setattr(Rounds, "_run_next", run_next)
                raise KeyboardInterrupt
            run_next(rounds, *args)

        monkeypatch.setattr(Rounds, "_run_next", run_or_stop)

    return interrupt


def test_predictions_have_every_row_in_order_and_say_whose_label_it_is(project):
    table = project.predict(out="out.csv")
    assert list(table) == ["sample_id", "label", "confidence", "source"]
    assert table["sample_id"].tolist() == [f"s{row}" for row in range(60)]
    assert table["label"].tolist() == TRUTH.tolist()
    assert table["source"].tolist() == ["user"] * 6 + ["model"] * 54
    with open("out.csv", encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["s0", "'=cat", "1.0", "user"]


def test_the_users_label_follows_its_row_into_other_data(project):
    project.teach({59: "dog"})
    shutil.copy("data.csv", "other.csv")
    edit("other.csv", lambda table: table.drop(columns="label").iloc[[59, 59, 0, 30]])
    edit("other.csv", lambda table: table.assign(sample_id=["s59", "twin", "s0", "s30"]))
    table = project.predict("other.csv")
    assert table["source"].tolist() == ["user", "model", "user", "model"]
    assert table["label"][0] == "dog"


def test_from_no_label_to_a_model(tmp_path):
    data, todo = write_table(tmp_path / "data.csv", n_labels=0), tmp_path / "todo.csv"
    project = Project.fit(data, tmp_path / "job.ofal", settings=SETTINGS)
    with pytest.raises(ValueError, match="no model yet.*query and teach"):
        project.predict()
    project.query(6, todo)
    fill(todo)
    assert project.teach(todo) == 6
    assert load(project.path).predict()["label"].tolist() == TRUTH.tolist()


def test_teaching_half_then_all_then_again(project):
    asked = project.query(4, "todo.csv")
    fill("todo.csv", 2)
    assert project.teach("todo.csv") == 2
    fill("todo.csv")
    assert project.teach("todo.csv") == 2
    before = project.path.read_bytes()
    assert project.teach("todo.csv") == 0
    assert project.path.read_bytes() == before
    assert not set(project.query(20).index) & set(asked.index)


def test_cannot_tell_is_never_asked_again_and_corrections_win(project):
    row = project.query(1).index[0]
    project.teach({row: None, 0: "na"})
    assert row not in project.query(60).index
    assert project.predict().loc[[0, row], "source"].tolist() == ["user", "model"]
    assert answers_by_id(project)["s0"] == "NA"


def test_a_file_from_another_project_is_refused(project):
    other = Project.fit(write_table("blank.csv", 0), "other.ofal", settings=SETTINGS)
    other.query(2, "todo.csv")
    with pytest.raises(ValueError, match="another project"):
        project.teach("todo.csv")


def test_nothing_that_holds_work_is_written_over(project):
    project.query(2, "todo.csv")
    fill("todo.csv")
    with pytest.raises(ValueError, match="2 answers not yet taught"):
        project.query(2, "todo.csv")
    with pytest.raises(ValueError, match="2 answers not yet taught"):
        project.predict(out="todo.csv")
    for _ in range(2):
        project.predict(out="predictions.csv")
    project.teach("todo.csv")
    project.query(2, "todo.csv")
    for out in ("data.csv", "job.ofal"):
        with pytest.raises(ValueError, match="would be lost"):
            project.predict(out=out)
    with pytest.raises(ValueError, match="holds 2 answers.*--force"):
        Project.fit("data.csv", "job.ofal", settings=SETTINGS)
    with pytest.raises(ValueError, match="not an OFAL file.*--force"):
        Project.fit("data.csv", "todo.csv", settings=SETTINGS)
    assert len(Project.open("job.ofal").answers) == 8
    assert len(Project.fit("data.csv", "job.ofal", settings=SETTINGS, overwrite=True).answers) == 6


@pytest.mark.parametrize("round_number", [0, 2])
def test_an_interrupted_fit_goes_on_to_the_same_model(project, interrupt_round, round_number):
    interrupt_round(round_number)
    with pytest.raises(KeyboardInterrupt):
        Project.fit("data.csv", "cut.ofal", settings=SETTINGS)
    cut = Project.open("cut.ofal")
    assert (len(cut.answers), len(cut.learner.history_)) == (6, round_number)
    resumed = Project.fit("data.csv", "cut.ofal", settings=SETTINGS)
    assert resumed._work.id == cut._work.id
    pd.testing.assert_frame_equal(resumed.learner.history_, project.learner.history_)
    pd.testing.assert_frame_equal(resumed.predict(), project.predict())


def test_answers_are_on_disk_before_training_and_the_next_call_catches_up(project, interrupt_round):
    interrupt_round(4)
    with pytest.raises(KeyboardInterrupt):
        project.teach({10: "dog"})
    reopened = Project.open("job.ofal")
    assert answers_by_id(reopened)["s10"] == "dog"
    reopened.predict()
    assert "dog" in Project.open("job.ofal").learner.classes_


def test_after_a_full_disk_the_same_answers_can_be_taught(project, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            project.teach({10: "=cat"})
    assert len(Project.open("job.ofal").answers) == 6
    assert project.teach({10: "=cat"}) == 1


def test_two_writers_keep_each_others_answers(project):
    writers = {row: Project.open("job.ofal") for row in (10, 11, 12)}
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda row: writers[row].teach({row: TRUTH[row]}), writers))
    assert (project.predict()["source"] == "user").sum() == 9


def test_moved_data_is_noticed_and_accepted_without_training(tmp_path):
    data = write_table(tmp_path / "data.csv")
    project = Project.fit(data, tmp_path / "job.ofal", settings=SETTINGS)
    moved = data.rename(tmp_path / "moved.csv")
    with pytest.raises(ValueError, match="data.csv: .*no longer there.*--data"):
        project.query()
    project.use_data(moved)
    assert len(project.query(3)) == 3
    assert len(project.learner.history_) == 4


def test_edited_data_is_noticed_and_answers_follow_their_rows(project):
    project.teach({10: "dog", 11: "NA", 12: None})
    project.query(1, "todo.csv")
    shutil.copy("data.csv", "original.csv")

    def change(table):
        table.loc[11, "a"], table.loc[0, "label"], table.loc[1, "label"] = "9.5", "dog", ""
        return table[::-1]

    edit("data.csv", change)
    for call in (project.predict, project.query, lambda: project.teach("todo.csv")):
        with pytest.raises(ValueError, match="1 row new or edited.*2 rows with another label"):
            call()
    project.use_data("data.csv")
    kept = {"s2": "=cat", "s3": "NA", "s4": "=cat", "s5": "NA", "s10": "dog", "s12": None}
    assert answers_by_id(project) == kept | {"s0": "dog"}
    assert project.predict().loc[49, ["sample_id", "label"]].tolist() == ["s10", "dog"]
    project.use_data("original.csv")
    assert answers_by_id(project) == kept | {"s0": "=cat", "s1": "NA", "s11": "NA"}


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
    assert "nearest other photo" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_ignored_id_column_is_no_change_to_the_data(tmp_path):
    data = write_table(tmp_path / "data.csv", n_labels=0)
    project = Project.fit(data, tmp_path / "job.ofal", ignore=["sample_id"])
    todo = project.query(2)
    assert todo["id"].tolist() == [str(row + 1) for row in todo.index]


def test_amounts_are_no_labels(tmp_path):
    with pytest.raises(ValueError, match="data.csv: the labels are continuous"):
        Project.fit(write_table(tmp_path / "data.csv"), tmp_path / "job.ofal", label="a")
