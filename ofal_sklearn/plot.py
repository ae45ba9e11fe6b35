"""Plots, under the name by which users import them."""

from ofal_sklearn.evaluation.plot import *  # noqa: F403
from ofal_sklearn.evaluation.plot import __all__ as __all__
