from contextlib import closing

import pytest

from ofal_sklearn import Project
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.web.worker import Worker


@pytest.mark.slow
def test_results_and_errors_come_back_and_a_dead_worker_says_so(fruit):
    with closing(Worker(Project.open, fruit.path)) as worker:
        with pytest.raises(DataFileError, match="nothing to undo"):
            worker("undo")
        assert worker("answer", {3: "fig"}) == 1
    assert fruit.labels == {3: "fig"}
    with pytest.raises(ChildProcessError, match="has ended"):
        worker("undo")
