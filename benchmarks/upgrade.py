"""Installs the wheel of this tree over an earlier one that has been run. The values must be those of a fresh install.

python benchmarks/upgrade.py [COMMIT]
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from timing import header, row

ROOT = Path(__file__).resolve().parent.parent
LAST_RELEASE = "5252445"
# Each of these goes through other kernels.
PROGRAM = """
import json, numpy as np, fdiv
r = np.random.default_rng(0)
values = {}
for width in (2, 30):
    x, y = r.normal(size=(2, 3000, width)) + np.array([0, 2 / width**0.5])[:, None, None]
    for method in ("nn-risk", "knn", "classifier"):
        values[f"{method}, {width} columns"] = fdiv.estimate(x, y, method=method, rng=0).raw
values["pairwise, sum"] = fdiv.pairwise(r.normal(size=(30, 40, 3)) + r.normal(size=(30, 1, 3))).sum()
print(json.dumps(values))
"""


def call(*command):
    settings = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    return subprocess.check_output(command, env=settings, text=True)


def environment(folder):
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if os.name == "nt" else "bin") / "python"


def install(python, source, wheels):
    call(python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", wheels, source)
    (wheel,) = wheels.iterdir()
    # The first call replaces fdiv even if its version is the same, and the second brings what it needs.
    for flags in (["--force-reinstall", "--no-deps"], []):
        call(python, "-m", "pip", "install", "-q", "--no-compile", *flags, wheel)


def values(python):
    return json.loads(call(python, "-I", "-c", PROGRAM))


def main(commit=LAST_RELEASE):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call("git", "-C", ROOT, "archive", "-o", folder / "old.tar.gz", "--prefix", "old/", commit)
        used, unused = environment(folder / "used"), environment(folder / "fresh")
        install(used, folder / "old.tar.gz", folder / "old")
        old = values(used)
        install(used, ROOT, folder / "new")
        left = len(list((folder / "used").glob("**/fdiv/**/*.nbc")))
        upgraded = values(used)
        install(unused, ROOT, folder / "new")
        fresh = values(unused)
    print(f"The old install left {left} compiled kernels behind.\n")
    header("Value", commit, "Upgraded", "Fresh")
    for key in fresh:
        row(key, *(repr(each[key]) for each in (old, upgraded, fresh)))
    if not left or upgraded != fresh:
        sys.exit("The values differ." if left else "Nothing was left behind, so this shows nothing.")


if __name__ == "__main__":
    main(*sys.argv[1:])
