"""Reads a page's examples, runs them, and holds their output to what the page shows.

docs/architecture.md has the convention for writers.
"""

import re
import shlex
from contextlib import redirect_stdout
from dataclasses import dataclass
from decimal import Decimal
from io import StringIO

from click.testing import CliRunner

from fdiv.cli import main

EXAMPLE = re.compile(r"^```(\w*)\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)
# Commands that set a machine up, or that measure for minutes.
NOT_RUN = ("python3 -m venv ", "source .venv/", "cd examples/data", "pip install ", "python benchmarks/")
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?%?")
# An estimate may move this much with the processor, or with a new version of a learner.
TOLERANCE = Decimal("0.1")
# A page that shows this many digits claims them all.
EXACT_DIGITS = 6


@dataclass
class Example:
    language: str
    code: str
    shown: str | None

    def run(self, names):
        """What it prints. `names` holds the variables of the page's earlier examples."""
        if self.language == "sh":
            return "".join(run_command(line) for line in self.code.splitlines())
        with redirect_stdout(StringIO()) as printed:
            exec(self.code, names)
        return printed.getvalue()


def examples(page):
    for block in EXAMPLE.finditer(page):
        assert block[1] in ("python", "sh"), f"This is neither an example nor the output of one:\n{block[0]}"
        yield Example(*block.groups())


def run_command(line):
    words = shlex.split(line, comments=True)
    if not words or line.startswith(NOT_RUN):
        return ""
    assert words[0] == "fdiv", f"This command cannot be run: {line}"
    result = CliRunner().invoke(main, words[1:], prog_name="fdiv", catch_exceptions=False)
    stated = re.search(r"# exits with (\d+)", line)
    assert result.exit_code == (int(stated[1]) if stated else 0), f"{line}\n{result.output}"
    return result.stderr if result.exit_code == 2 else result.stdout


def agrees(shown, printed):
    """Whether the page shows what was printed, whatever the spacing. A line of `...` stands for any text."""
    first, *later = (tokens(piece) for piece in re.split(r"^ *\.\.\.$", shown, flags=re.MULTILINE))
    printed = tokens(printed)

    def stands_at(piece, start):
        there = printed[start : start + len(piece)]
        return len(there) == len(piece) and all(map(is_close, piece, there))

    ends = [len(first)] if stands_at(first, 0) else []
    for piece in later:
        starts = range(ends[0], len(printed) + 1) if ends else []
        ends = [start + len(piece) for start in starts if stands_at(piece, start)]
    return len(printed) in ends


def tokens(text):
    return re.findall(rf"{NUMBER.pattern}|\S", text)


def is_close(shown, printed):
    """Words and whole numbers must be equal. Decimals and percentages are measured, and may differ a little."""
    is_measured = NUMBER.fullmatch(shown) and re.search("[.%]", shown)
    if not (is_measured and NUMBER.fullmatch(printed)):
        return shown == printed
    claimed, real = (Decimal(each.replace(",", "").rstrip("%")) for each in (shown, printed))
    _, digits, exponent = claimed.as_tuple()
    last_digit = Decimal(10) ** exponent
    allowed = last_digit if len(digits) >= EXACT_DIGITS else max(last_digit, TOLERANCE * abs(claimed))
    return abs(real - claimed) <= allowed and shown.endswith("%") == printed.endswith("%")
