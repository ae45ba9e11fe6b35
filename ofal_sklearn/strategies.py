"""Query strategies, under the name by which users import them."""

from ofal_sklearn.active.strategies import *  # noqa: F403
from ofal_sklearn.active.strategies import __all__ as __all__
