import json

import pytest

from ofal_sklearn.extras import require


def test_an_installed_module_is_returned():
    assert require("json", "photos") is json


def test_a_missing_module_gives_the_pip_line():
    with pytest.raises(ImportError, match=r'not_installed_anywhere.*pip install "\.\[photos\]"'):
        require("not_installed_anywhere.part", "photos")
