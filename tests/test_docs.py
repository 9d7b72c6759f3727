"""The examples in the README and the manual run, their links lead somewhere, and the reference is complete."""

import doctest
import inspect
import re
import shlex
import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import fdiv
from fdiv.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = {
    "language-models.md": "torch",
    "from_hidden_states": "torch",
    "recordings.md": "librosa",
    "speed.md": "distributed",
    "distances.state_space": "hmmlearn",
}
PUBLIC = {}
for name in fdiv.__all__:
    member = getattr(fdiv, name)
    inner = {f"{name}.{each}": getattr(member, each) for each in member.__all__} if inspect.ismodule(member) else {}
    PUBLIC |= inner or {name: member}


@pytest.fixture
def example_files(tmp_path, monkeypatch, r):
    """The files that the manual's commands name."""
    monkeypatch.chdir(tmp_path)
    for name, shift in (("before", 0), ("after", 0.3), ("holdout", 0)):
        pd.DataFrame(r.normal(shift, size=(100, 2)), columns=["u", "v"]).to_csv(f"{name}.csv", index=False)
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=168).repeat(10), "u": r.normal(size=1680)})
    days.to_csv("history.csv", index=False)
    days[:70].to_csv("recent.csv", index=False)
    utterance = np.arange(240) // 20
    frames = {
        "utterance": utterance,
        "speaker": np.array(["a", "b", "c"])[utterance % 3],
        "u": r.normal(2 * (utterance % 3)),
    }
    pd.DataFrame(frames).to_csv("frames.csv", index=False)
    base = -r.exponential(size=240)
    pd.DataFrame({"prompt": utterance, "base": base, "tuned": base * r.uniform(0.9, 1.1, 240)}).to_csv("tokens.csv")
    Path("recordings").mkdir()
    for take in range(6):
        with wave.open(f"recordings/{'ab'[take % 2]}-{take}.wav", "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes((np.convolve(r.normal(0, 1000, 6000), [1, 0.2 * (-1) ** take])).astype("<i2").tobytes())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, example_files):
    pytest.importorskip(EXTRAS.get(page.name, "fdiv"))
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for command in re.findall(r"^fdiv (.*)", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = (page.parent / target if target else page).read_bytes().decode(errors="replace")
        headings = [
            heading.lower().replace(",", "").replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        ]
        assert not anchor or anchor in headings


def test_the_reference_has_every_public_name_with_its_arguments():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for name, member in PUBLIC.items():
        if inspect.isfunction(member) or f"`{name}(" in text:
            bare = [each.replace(annotation=each.empty) for each in inspect.signature(member).parameters.values()]
            assert f"`{name}{inspect.Signature(bare)}`".replace("'", '"') in text
        else:
            assert f"| `{name}` |" in text


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pytest.importorskip(EXTRAS.get(name, "fdiv"))
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert examples.examples
    assert doctest.DocTestRunner().run(examples).failed == 0
    pyplot.close("all")


def test_the_manual_lists_the_code_of_every_notice():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs" / "notices.md").read_text(encoding="utf-8"), re.MULTILINE)
    listed = re.findall("[a-z-]+", " ".join(cells))
    assert set(re.findall(r'Notice\(\s*"([a-z-]+)"', source)) <= set(listed)
    assert all(f'"{code}"' in source for code in listed)
