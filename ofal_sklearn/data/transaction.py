"""All or nothing: a call that fails leaves its objects as they were.

Only attributes are put back, so guarded code must replace them rather than change them in place.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


@contextmanager
def restored_on_failure(
    *objects: Any, except_on: type[BaseException] | tuple[()] = ()
) -> Iterator[None]:
    """Put the attributes of ``objects`` back if the block raises anything but ``except_on``."""
    before = [dict(vars(one)) for one in objects]
    try:
        yield
    except except_on:
        raise
    except BaseException:
        for one, attributes in zip(objects, before, strict=True):
            vars(one).clear()
            vars(one).update(attributes)
        raise


def all_or_nothing(method: Method) -> Method:
    """Put the object's attributes back if ``method`` raises or is interrupted."""

    @wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        with restored_on_failure(self):
            return method(self, *args, **kwargs)

    return cast(Method, guarded)
