"""Tell the rows of a data set again after it was sorted, edited, extended or cut."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import counted
from ofal_sklearn.files.spelling import codes_alike


def rows_of(dataset: Dataset) -> pd.DataFrame:
    """The ``id``, ``fingerprint`` and ``label`` of each row, and its ``position``."""
    columns = {"id": dataset.ids, "fingerprint": dataset.fingerprints, "label": dataset.y}
    return pd.DataFrame(columns, dtype=object).assign(position=np.arange(len(dataset)))


def match_rows(old: pd.DataFrame, dataset: Dataset, follow_edits: bool = True) -> np.ndarray:
    """For each row of `dataset`, the position in `old` of the same row, or -1.

    Parameters
    ----------
    old : DataFrame
        As from `rows_of`, in order, and then any rows that have left the data, with no position.
    dataset : Dataset
    follow_edits : bool, default=True
        Whether a row whose content has changed is still the row of that id.
    """
    new, found = rows_of(dataset), np.full(len(dataset), -1)
    is_present = old["position"].notna().to_numpy()
    old_ids, has_id_column = old["id"].tolist(), dataset.schema.id_column is not None
    if has_id_column:
        new["id"] = _respelled(dataset.ids, old_ids)
    is_named = has_id_column and not _are_dealt_anew(old, new)
    if is_named or not (has_id_column or _counts_lines(dataset.ids)):
        both = [list(zip(one["id"], one["fingerprint"], strict=True)) for one in (old, new)]
        _pair(both[0], both[1], found)
    if not is_named:
        for part in (np.flatnonzero(is_present), np.flatnonzero(~is_present)):
            for old_keys, new_keys in zip(
                _by_content(old.iloc[part]), _by_content(new), strict=True
            ):
                _pair(old_keys, new_keys, found, part)
    # Format 1 kept no id for a row that had left.
    nameless = np.flatnonzero(~is_present & (old["id"] == ""))
    _pair(old["fingerprint"].iloc[nameless].tolist(), dataset.fingerprints, found, nameless)
    # Where no row's content is known, the same ids are more likely those of other data.
    if is_named and follow_edits and not set(old["fingerprint"]).isdisjoint(dataset.fingerprints):
        _pair(old_ids, new["id"].tolist(), found)
    return found


def describe_changes(old: pd.DataFrame, dataset: Dataset) -> str:
    """How `dataset` differs from the rows in `old`, as a phrase; "" if it does not."""
    old, labels = old[old["position"].notna()], dataset.y.tolist()
    old_labels = old["label"].tolist()
    if (old["fingerprint"].tolist(), old_labels) == (dataset.fingerprints, labels):
        return "" if old["id"].tolist() == dataset.ids else "the rows have other ids"
    found = match_rows(old, dataset, follow_edits=False)
    kept = np.flatnonzero(found >= 0)
    counts = {
        "new or edited": len(dataset) - len(kept),
        "gone or edited": len(old) - len(kept),
        "with another label": sum(labels[row] != old_labels[found[row]] for row in kept),
    }
    changes = [f"{counted(number, 'row')} {what}" for what, number in counts.items() if number]
    return ", ".join(changes) or "the rows are in another order"


def _respelled(ids: list[str], old_ids: list[str]) -> list[str]:
    """The ids as they were before a spreadsheet saved 007 as 7."""
    alike = codes_alike(set(ids) - set(old_ids), set(old_ids) - set(ids))
    return [alike[name][0] if len(alike.get(name, ())) == 1 else name for name in ids]


def _are_dealt_anew(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether the ids are all new, or count the lines and have slipped along the rows."""
    if set(old["id"]).isdisjoint(new["id"]):
        return True
    if not _counts_lines(new["id"].tolist()):
        return False
    old = old[old["position"].notna()]
    content = dict(zip(old["id"], old["fingerprint"], strict=True))
    pairs = zip(new["id"], new["fingerprint"], strict=True)
    edits_by_id = sum(content.get(name, one) != one for name, one in pairs)
    had, has = Counter(old["fingerprint"]), Counter(new["fingerprint"])
    edits_by_content = min((had - has).total(), (has - had).total())
    # Two rows that have changed places are an edit. A row that came or went moves all below it.
    return edits_by_id > edits_by_content + (2 if len(new) == len(old) else 0)


def _counts_lines(ids: Sequence[str]) -> bool:
    first = 0 if ids and ids[0] == "0" else 1
    return all(name == str(number) for number, name in enumerate(ids, first))


def _by_content(rows: pd.DataFrame) -> Iterator[list[Any]]:
    """Ways to pair rows without ids, the surest first.

    Twins keep their order while their number stays. Once it changes, their neighbours tell them
    apart.
    """
    content = rows["fingerprint"].tolist()
    labelled = list(zip(content, rows["label"], strict=True))
    n_alike = Counter(labelled)
    before, after = [None, *content][:-1], [*content, None][1:]
    yield [(one, n_alike[one]) for one in labelled]
    yield list(zip(content, before, after, strict=True))
    yield list(zip(content, before, strict=True))
    yield list(zip(content, after, strict=True))
    yield labelled
    yield content


def _pair(
    old_keys: Sequence[Any], new_keys: Sequence[Any], found: np.ndarray, part: Any = None
) -> None:
    """Give rows that have no partner yet the first free one with an equal key."""
    if (found >= 0).all() or not old_keys:
        return
    free = np.flatnonzero(found < 0).tolist()
    taken, wanted = set(found.tolist()), {new_keys[row] for row in free}
    waiting = defaultdict[Any, list[int]](list)  # last first; a million deques take 600 MB
    rows = range(len(old_keys)) if part is None else part.tolist()
    for row, key in zip(reversed(rows), reversed(old_keys), strict=True):
        if key in wanted and row not in taken:
            waiting[key].append(row)
    for row in free:
        if waiting.get(new_keys[row]):
            found[row] = waiting[new_keys[row]].pop()
