"""The manual's examples print what it shows, its links lead somewhere, and its reference is complete."""

import doctest
import inspect
import re
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import fdiv
from tests import manual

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
    """A copy of examples/data to work in, with a folder of recordings, and a terminal as wide as fdiv ever prints."""
    shutil.copytree(ROOT / "examples" / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("recordings").mkdir()
    for take in range(6):
        with wave.open(f"recordings/{'ab'[take % 2]}-{take}.wav", "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes((np.convolve(r.normal(0, 1000, 6000), [1, 0.2 * (-1) ** take])).astype("<i2").tobytes())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, example_files):
    pytest.importorskip(EXTRAS.get(page.name, "fdiv"))
    names = {}
    for example in manual.examples(page.read_text(encoding="utf-8")):
        printed = example.run(names)
        assert example.shown is None or manual.agrees(example.shown, printed), f"{example.code}\nprints\n\n{printed}"
    pyplot.close("all")


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("js = 0.23 in 5% of\nthe rows", "js = 0.2412  in 5.4% of the rows", True),
        ("js = 0.23", "js = 0.3", False),
        ("js = 0.23", "js = -0.23", False),
        ("js = 0.23", "kl = 0.23", False),
        ("js = 0.23", "js = 0.23\nWarning", False),
        ("p = 0.001", "p = 0.002", True),
        ("0.230645", "0.2307", False),
        ("1,800 rows", "1,801 rows", False),
        ("a\n...\nc\n...", "a\nb\nc\nd", True),
        ("a\n...\nc", "a\nc\nb", False),
        ("...\nc\n...\na", "a\nb\nc", False),
    ],
)
def test_shown_output_is_held_to_the_printed(shown, printed, agrees):
    assert manual.agrees(shown, printed) == agrees


@pytest.mark.parametrize(
    "page", ["```py\n1\n```", "Words\n\n```text\n1\n```", "```sh\nls\n```", "```sh\nfdiv demo --seed x\n```"]
)
def test_no_example_escapes_the_check(page):
    with pytest.raises(AssertionError):
        [example.run({}) for example in manual.examples(page)]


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
