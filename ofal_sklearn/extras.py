"""Import optional dependencies, and say how to install the ones that are missing."""

import importlib
from types import ModuleType


def require(module_name: str, extra: str) -> ModuleType:
    """Import an optional dependency.

    Parameters
    ----------
    module_name : str
        The module to import, such as ``"timm"`` or ``"dask.array"``.
    extra : str
        The extra of this package that installs it.

    Returns
    -------
    module
        The imported module.

    Raises
    ------
    ImportError
        If the module is not installed. The message holds the pip line that installs it.
    """
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This feature needs {error.name or module_name}, which is not installed. "
            f'In your clone of ofal-sklearn, run: pip install ".[{extra}]"'
        ) from error
