"""The library words advice in its own keywords, and the command line spells them as flags."""

import ast
import re
from pathlib import Path

import pytest

import fdiv
from fdiv.cli import main
from fdiv.cli.flags import FlagSpeller

COMMAND_LINE = list(Path(fdiv.__file__).parent.glob("cli/**/*.py"))
LIBRARY = [path for path in Path(fdiv.__file__).parent.rglob("*.py") if path not in COMMAND_LINE]


def advised_keywords():
    calls = (node for path in LIBRARY for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    return {
        call.args[0].value
        for call in calls
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "option"
        if isinstance(call.args[0], ast.Constant)
    }


def test_no_file_outside_the_command_line_holds_a_flag():
    assert len(LIBRARY) > 100
    assert [path.name for path in LIBRARY if re.search(r"--[a-z]", path.read_text("utf-8"))] == []


def test_every_keyword_that_is_advised_has_a_flag():
    spellers = [FlagSpeller(command) for command in main.commands.values()]
    keywords = advised_keywords()
    assert "nan_policy" in keywords
    assert {each for each in keywords if not any(speller.can_pass(each) for speller in spellers)} == set()


@pytest.mark.parametrize(
    ("keyword", "value", "expected"),
    [
        ("nan_policy", "omit", "--nan-policy omit"),
        ("groups", ..., "--subject COLUMN"),
        ("groups", False, "--independent"),
        ("time", True, "--time row"),
        ("header", False, "--no-header"),
        ("delimiter", ";", "--delimiter ';'"),
        ("keep", None, "--keep"),
    ],
)
def test_keywords_are_spelt_as_flags(keyword, value, expected):
    assert FlagSpeller(main.commands["compare"]).option(keyword, value) == expected


def test_a_command_is_advised_only_what_it_offers_and_python_is_not_affected(run):
    Path("sets.csv").write_text("s,v\n" + "".join(f"{i % 3},{i}\n" for i in range(30)))
    message = run("matrix", "sets.csv", "--set", "s", "--divergence", "chi2", code=2)
    assert "--method nn-bound" in message
    assert "classifier" not in message
    with pytest.raises(fdiv.InputError, match="method='classifier', or method='nn-bound'"):
        fdiv.estimate(range(30), range(5, 35), "chi2", method="nn-risk")


def test_the_command_line_imports_only_public_names_and_touches_no_private_attribute():
    public = {"fdiv": {*fdiv.__all__, "__version__"}}
    public |= {f"fdiv.{name}": set(getattr(getattr(fdiv, name), "__all__", ())) for name in fdiv.__all__}
    nodes = [node for path in COMMAND_LINE for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    imports = [(node.module, name.name) for node in nodes if isinstance(node, ast.ImportFrom) for name in node.names]
    imports = [(module, name) for module, name in imports if re.match(r"fdiv(?!\.cli)", module)]
    assert ("fdiv.report", "compare_samples") in imports
    assert [(module, name) for module, name in imports if name not in public.get(module, ())] == []
    foreign = [node for node in nodes if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self"]
    assert [node.attr for node in foreign if re.match("_[a-z]", node.attr)] == []
