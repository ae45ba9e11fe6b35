"""What setup.cfg declares is what the package needs. .ci/oldest.py tries the install itself."""

import ast
import configparser
import importlib.metadata
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "ofal_sklearn"
SETTINGS = configparser.ConfigParser()
SETTINGS.read(ROOT / "setup.cfg")


def requirements(section, *options):
    return [Requirement(line) for name in options for line in SETTINGS[section][name].split()]


REQUIRED = requirements("options", "install_requires")
OPTIONAL = requirements("options.extras_require", "photos", "text", "dask")


def imported_modules():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_the_requirements_are_the_libraries_that_are_imported():
    modules = {name.partition(".")[0] for name in imported_modules()}
    providers = importlib.metadata.packages_distributions()
    imported = {
        canonicalize_name(providers[name][0])
        for name in modules - sys.stdlib_module_names - {"ofal_sklearn"}
    }
    optional = {canonicalize_name(one.name) for one in OPTIONAL}
    assert imported - optional == {canonicalize_name(one.name) for one in REQUIRED}


@pytest.mark.parametrize("requirement", REQUIRED + OPTIONAL, ids=lambda one: one.name)
def test_each_requirement_has_a_lower_bound_and_no_cap(requirement):
    assert [bound.operator for bound in requirement.specifier] == [">="]


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    # A copy, because the checkout's egg-info would add the files that earlier builds listed.
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.cfg", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    files = [file for file in (tmp_path / PACKAGE.name).rglob("*") if file.is_file()]
    # build makes the wheel from the sdist, so a file missing from either one fails here.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=tmp_path, check=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {file.relative_to(tmp_path).as_posix() for file in files} <= set(archive.namelist())
