from dataclasses import dataclass

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ofal_sklearn import OFALClassifier
from ofal_sklearn.opinions.linear import Linear
from ofal_sklearn.threads import one_blas_thread


def blas_threads():
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"]
    return {pool["num_threads"] for pool in pools}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this NumPy has no pool of its own")
        yield


def test_opinions_compute_on_one_thread_and_the_caller_keeps_its_own(blobs, hide, quick):
    seen = set()

    @dataclass
    class Watched(Linear):
        def logits(self, X):
            seen.update(blas_threads())
            return super().logits(X)

    X, y = blobs
    model = OFALClassifier(opinions={"watched": Watched(prior=1e6)}, **quick).fit(X, hide(y, 30))
    assert (seen, blas_threads()) == ({1}, {2})
    seen.clear()
    model.predict_proba(X)
    assert (seen, blas_threads()) == ({1}, {2})


def test_blocks_that_overlap_as_in_two_threads_lift_the_limit_with_the_last():
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    during = blas_threads()
    second.__exit__(None, None, None)
    assert (during, blas_threads()) == ({1}, {2})


def test_an_error_lifts_the_limit():
    with pytest.raises(KeyboardInterrupt), one_blas_thread():
        raise KeyboardInterrupt
    assert blas_threads() == {2}
