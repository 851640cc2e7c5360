"""Installs the committed tree as a user would, runs it outside the checkout, and times its start-up."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import heading, row

ROOT = Path(__file__).parents[1]
COMPILING = "Compiling the engine"


class Installation:
    """A new virtual environment, and a user with a new home."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = {"HOME": str(folder / "home")}
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def pip(self, *arguments: object) -> None:
        subprocess.run(
            [self.folder / "venv/bin/pip", "--quiet", "--disable-pip-version-check", *map(str, arguments)],
            check=True,
            cwd=self.folder,
        )

    def install(self, requirement: object) -> None:
        self.pip("install", "--constraint", ROOT / "constraints.txt", requirement)
        [self.compiled] = self.folder.glob("venv/lib/*/site-packages/monitor/engine/compiled/__pycache__")

    def run(self, *arguments: object, expect: str, compiles: bool = False) -> float:
        """Return the seconds that the command took."""
        command, began = [self.folder / "venv/bin/ratiowatch", *map(str, arguments)], time.monotonic()
        done = subprocess.run(command, cwd=self.folder, env=self.settings, capture_output=True, text=True)
        assert done.returncode == 0 and expect in done.stdout, done.stdout + done.stderr
        assert (COMPILING in done.stderr) == compiles, done.stderr
        return time.monotonic() - began

    def check(self, *, compiles: bool) -> float:
        """Run the demo and a replay with its report. Return the demo's seconds."""
        seconds = self.run("demo", "--fast", expect="flow", compiles=compiles)
        self.run("simulate", "plant.csv", "--machines", 2, "--duration", "25m", expect="")
        self.run("replay", "plant.csv", "--report", "report.html", expect="Incident 1 on pump-2")
        return seconds


def main(folder: Path) -> None:
    user, url = Installation(folder), f"git+{ROOT.as_uri()}"
    heading("From a wheel, in elapsed time")
    user.pip("wheel", "--no-deps", url)
    user.install(next(folder.glob("*.whl")))
    row("demo --fast, with the first compilation", user.check(compiles=True), "s", at_most=30)
    row("--help", min(user.run("--help", expect="replay") for _ in range(3)), "s", at_most=0.3)
    user.run("simulate", "small.csv", "--machines", 1, "--duration", "1000s", expect="")
    replay = ("replay", "small.csv", "--reference", 200)
    row("replay of 1,000 rows", min(user.run(*replay, expect="1,000 rows") for _ in range(3)), "s", at_most=2)

    heading("From a git URL, read-only")
    user.pip("uninstall", "--yes", "ratiowatch")
    user.install(url)
    shutil.rmtree(user.compiled)
    user.compiled.touch()  # Unlike permissions, a file in the folder's place also stops root from writing.
    row("demo --fast, with the first compilation", user.check(compiles=True), "s", at_most=30)
    row("the next start", user.check(compiles=False), "s")

    heading("With the container image's settings")
    processor = "x86-64-v3" if platform.machine() == "x86_64" else "generic"
    user.settings = {"HOME": os.devnull, "NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    user.settings["NUMBA_CACHE_DIR"] = str(folder / "image")
    user.check(compiles=True)
    user.settings["NUMBA_CACHE_DIR"] = shutil.copytree(
        folder / "image", str(folder / "volume"), copy_function=shutil.copy
    )
    row("a start from a copy of the cache", user.check(compiles=False), "s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
