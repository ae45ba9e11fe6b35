"""The built package works in a new environment, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_runs_the_demo_in_a_new_environment(tmp_path):
    def run(*command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # build makes the wheel from the sdist, so a file missing from either one fails here.
    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {"ofal_sklearn/py.typed", "ofal_sklearn/__init__.pyi"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )
    run(sys.executable, "-m", "venv", "new")
    try:
        run(tmp_path / "new/bin/pip", "install", "--no-compile", wheel)
        assert "accuracy" in run(tmp_path / "new/bin/ofal", "demo")
    finally:
        shutil.rmtree(tmp_path / "new")  # several gigabytes
    assert (tmp_path / "ofal-demo/report.html").exists()
