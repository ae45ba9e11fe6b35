"""Projects of format 1, which are read through a converted copy until their first change."""

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from ofal_sklearn.atomic import remove_drafts
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.snapshot import stamp_of
from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.project.database import Database, is_database, pack
from ofal_sklearn.project.log import Entry
from ofal_sklearn.project.model import Modelling, Results


class ConvertedDatabase(Database):
    """``old`` is what ``read_format_1_project`` gave."""

    def __init__(self, path: Path, code: dict[str, Any], old: Any) -> None:
        super().__init__(path, code)
        folder = Path(mkdtemp(prefix="ofal-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._stamp, self._copy = stamp_of(path), Database(folder / path.name, code)
        Database.create(self._copy.path)
        _convert(old, self._copy)

    def _file(self, write: bool) -> Path:
        target = self.path.resolve()
        if write and not is_database(target):
            # Two commands must not both convert it. This is the lock that format 1's commands take.
            with FileLock(target.with_name(f".{target.name}.lock")):
                if stamp_of(target) == self._stamp:
                    remove_drafts(target)
                    self._copy.copy_to(self.path)
                elif not is_database(target):
                    problem = "an earlier release has changed it meanwhile"
                    raise DataFileError(self.path, problem, "Run the command again.")
        return self.path if is_database(target) else self._copy.path


def _convert(old: Any, database: Database) -> None:
    model = Modelling(database)
    log, source = model._log, model._source
    n_rows, gone = len(old.ids), list(old.set_aside)
    rows = pd.DataFrame(
        {
            "position": [*range(n_rows), *[None] * len(gone)],
            "id": [*old.ids, *[""] * len(gone)],
            "fingerprint": [*old.fingerprints, *gone],
            "label": [*old.labels, *[None] * len(gone)],
        },
        index=range(1, n_rows + len(gone) + 1),
        dtype=object,
    )
    answers = old.answers | dict(enumerate(old.set_aside.values(), n_rows))
    entries = [Entry(row + 1, None, name, "data") for row, name in enumerate(old.labels) if name]
    taught = [
        Entry(row + 1, rows.at[row + 1, "label"], name or CANNOT_TELL, "format 1")
        for row, name in answers.items()
        if name is None or name != rows.at[row + 1, "label"]
    ]
    options = {name: value for name, value in old.options.items() if name != "like"}
    place = {"absolute": old.absolute, "relative": old.relative or old.absolute, "stamp": None}
    earlier = Results(0, [], None, np.array([], int), {"batches": old.batches})
    pool = old.learner.X_pool
    source.put_rows(rows)
    options["legacy"] = True
    database.set_facts(source=place | {"schema": old.schema, "options": options})
    log.read().append(
        [*(Entry(None, None, one, "data") for one in old.schema["classes"]), *entries]
    )
    log.read().append(taught)
    model._start_over(
        settings=pack(old.settings),
        embedder=pack(old.embedder),
        features=pack(pool),
        model=pack(old.learner, X_pool=pool),
        results=pack(vars(earlier)),
    )
    begun = None if old.owed == "fit" else [model.generation, len(log.read().entries)]
    database.set_facts(id=old.id, begun=begun, setup=repr((old.settings, old.embedder)))
    if old.owed == "nothing":
        model._train(model.generation, None)  # nothing is due, so this only stores the results
