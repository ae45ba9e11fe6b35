import numpy as np
import pandas as pd

from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.pages.rows import MAX_CELLS, RowViews


def views_of(tmp_path, table):
    table.assign(label="a").to_csv(tmp_path / "data.csv", index=False)
    return RowViews(read_dataset(tmp_path / "data.csv"))


def test_a_narrow_row_keeps_its_order_and_ranks_its_numbers(tmp_path):
    table = pd.DataFrame({"colour": list("rgrgr"), "size": [0.5, 4.5, 2.5, 3.5, 1.5]})
    view = views_of(tmp_path, table).view(3)
    assert view["cells"] == [["colour", "g", None], ["size", "3.5", 0.75]]
    assert (view["nTelling"], view["nHidden"], view["texts"]) == (0, 0, [])


def test_unusual_cells_come_first_and_none_is_lost(tmp_path):
    table = pd.DataFrame(np.zeros((40, 57))).add_prefix("c").assign(town="oslo")
    table.iloc[30:, :57] = 1.0
    table.loc[3, ["c50", "town"]] = [9.5, "lima"]
    view = views_of(tmp_path, table).view(3)
    assert [name for name, *_ in view["cells"][:2]] == ["town", "c50"]
    assert sorted(name for name, *_ in view["cells"]) == sorted(table.columns)


def test_a_very_wide_row_counts_what_it_leaves_out(tmp_path):
    X = np.zeros((30, MAX_CELLS + 40))
    X[0, -1] = 5
    np.savez(tmp_path / "data.npz", X=X, y=np.arange(30) % 2)
    view = RowViews(read_dataset(tmp_path / "data.npz")).view(0)
    assert view["cells"][0][:2] == [f"x{MAX_CELLS + 39}", "5.0"]
    assert (len(view["cells"]), view["nHidden"]) == (MAX_CELLS, 40)


def test_running_text_is_set_apart_even_where_it_is_short(tmp_path):
    messages = ["ok", *[f"please send my new card to number {n}" for n in range(5)]]
    table = pd.DataFrame({"id": list("abcdef"), "message": messages, "channel": ["sms", "web"] * 3})
    view = views_of(tmp_path, table).view(0)
    assert (view["texts"], view["cells"]) == ([["message", "ok"]], [["channel", "sms", None]])
