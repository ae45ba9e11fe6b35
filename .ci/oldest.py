"""Make an environment of the oldest versions that setup.cfg allows, and check that we fit into it.

Run it with the main environment's Python, whose torch and torchvision it borrows:

    python .ci/oldest.py FOLDER

It fails if installing the wheel changes any package there, or if ``ofal demo`` then fails. Last,
it adds what the tests need.
"""

import configparser
import importlib.metadata
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# With their CUDA libraries these take 5 GB, too much for a second copy.
BORROWED = ("torch", "torchvision", "triton", "nvidia", "cuda")
USERS_EXTRAS = ("photos", "text", "dask")


def is_borrowed(requirement: str) -> bool:
    return requirement.partition(">=")[0].partition("-")[0] in BORROWED


def oldest(requirements: str) -> list[str]:
    """Each requirement in a setting of setup.cfg, pinned to its lower bound."""
    return [line.replace(">=", "==") for line in requirements.split() if not is_borrowed(line)]


def borrow_torch(folder: Path) -> None:
    """Show the environment in ``folder`` this one's torch, and nothing else of this one."""
    links = folder / "borrowed"
    links.mkdir()
    for package in importlib.metadata.distributions():
        if is_borrowed(package.name):
            for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (links / name).exists():
                    (links / name).symlink_to(package.locate_file(name))
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site_packages / "borrowed.pth").write_text(f"import site; site.addsitedir({str(links)!r})\n")


def check(folder: Path, scratch: Path) -> None:
    def run(*command: str | Path) -> str:
        # The wheel has to be what runs, not the checkout.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=scratch, env=variables, text=True)

    def install(*requirements: str | Path) -> None:
        run(folder / "bin/pip", "install", "--quiet", "--no-compile", *requirements)

    def installed() -> set[str]:
        return set(run(folder / "bin/pip", "list", "--format=freeze").split())

    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    extras = settings["options.extras_require"]
    pins = oldest(settings["options"]["install_requires"])
    pins += [f"{name}=={importlib.metadata.version(name)}" for name in ("torch", "torchvision")]
    install(*pins)

    # build makes the wheel from the sdist, so a file that either one lacks is missed here.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, ROOT)
    (wheel,) = scratch.glob("*.whl")
    before = installed()
    install(wheel)
    changed = sorted(before ^ installed())
    if [line.partition("==")[0].replace("_", "-") for line in changed] != ["ofal-sklearn"]:
        sys.exit(f"Installing the wheel changed more than itself: {changed}")
    print(f"Installing the wheel changed none of {len(before)} packages.")
    print(run(folder / "bin/ofal", "demo"))

    pins += [pin for name in USERS_EXTRAS for pin in oldest(extras[name])]
    install(*pins, *extras["test"].split())
    install("--no-deps", "--editable", ROOT)


if __name__ == "__main__":
    environment = Path(sys.argv[1]).resolve()
    venv.create(environment, clear=True, with_pip=True, symlinks=True)
    borrow_torch(environment)
    with tempfile.TemporaryDirectory() as temporary:
        check(environment, Path(temporary))
