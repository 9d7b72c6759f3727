"""Compiled code is reused until anything that it was built from changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fdiv
from fdiv._runtime import fingerprint

KERNEL = """
from fdiv._runtime.compiler import kernel
from fdiv.later.middle import step

@kernel
def moved(x):
    return step(x)
"""
MIDDLE = """
from fdiv._runtime.compiler import inlined
from fdiv.later import sizes

@inlined
def step(x):
    return x + sizes.STEP
"""


def test_a_change_two_imports_away_recompiles(tmp_path):
    package = shutil.copytree(Path(fdiv.__file__).parent, tmp_path / "fdiv", ignore=lambda *_: ["__pycache__"])
    (folder := package / "later").mkdir()
    for name, source in {"__init__": "", "top": KERNEL, "middle": MIDDLE}.items():
        (folder / f"{name}.py").write_text(source)

    def run(step):
        (folder / "sizes.py").write_text(f"STEP = {step}")
        program = "from fdiv.later.top import moved; print(moved(1), len(moved.stats.cache_hits))"
        settings = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", program], env=settings, text=True).split()

    assert [run(1), run(1), run(5)] == [["2", "0"], ["2", "1"], ["6", "0"]]
    assert len(list((tmp_path / "cache").rglob("*.nbc"))) == 1


@pytest.mark.parametrize(
    "line",
    [
        "import fdiv.inner.used",
        "from fdiv.inner.used import A",
        "from fdiv.inner import (\n    A,\n    used as other,\n)",
        "def late():\n    from fdiv.inner import used",
    ],
)
def test_every_kind_of_import_is_followed(line, tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "_ROOT", tmp_path)
    monkeypatch.setattr(fingerprint, "_read", fingerprint._read.__wrapped__)
    (inner := tmp_path / "fdiv" / "inner").mkdir(parents=True)

    def after(**sources):
        for name, source in sources.items():
            (inner / f"{name}.py").write_text(source)
        return fingerprint.fingerprint("fdiv.inner.top")

    assert after(__init__="", top=line, used="A = 1") == after(unused="A = 2") != after(used="A = 2")
