"""The one table from the library's keywords to flags, with which the library's advice is spelt."""

import shlex

import click

from fdiv.report import Speller

# What --time takes for rows that are in order, but have no column of times.
ROW_ORDER = "row"

# Any other keyword is its own flag, with hyphens for underscores.
_FLAGS = {
    "groups": "--subject",
    "levels": "--groups",
    "n_jobs": "--jobs",
    "n_landmarks": "--landmarks",
    "set_column": "--set",
}
_SPECIAL_VALUES = {
    ("groups", False): "--independent",
    ("time", False): "--independent",
    ("time", True): f"--time {ROW_ORDER}",
}
_COMMANDS = {"SetClustering": "fdiv cluster", "pairwise": "fdiv matrix"}


class FlagSpeller(Speller):
    """Spells advice for the user of one command."""

    def __init__(self, command: click.Command) -> None:
        self._parameters = {flag: each for each in command.params for flag in each.opts}

    def option(self, keyword: str, value: object = None) -> str:
        flag = _flag(keyword)
        if isinstance(value, bool):
            switch = flag if value else f"--no-{flag.removeprefix('--')}"
            return _SPECIAL_VALUES.get((keyword, value), switch)
        if value is None:
            return flag
        if value is ...:
            parameter = self._parameters.get(flag)
            return f"{flag} {parameter.metavar}" if parameter else flag
        return f"{flag} {shlex.quote(str(value))}"

    def can_pass(self, keyword: str, value: object = None) -> bool:
        parameter = self._parameters.get(_flag(keyword))
        if parameter is not None and value is not None and isinstance(parameter.type, click.Choice):
            return value in parameter.type.choices
        return parameter is not None

    def function(self, name: str) -> str:
        return _COMMANDS.get(name, f"Python's fdiv.{name}")

    def row(self, index: int) -> str:
        return f"in data row {index + 1}"


def _flag(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
