"""How the cells of a line are set apart, and the splitting of lines by the csv module."""

import csv
import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")


def line_start(text: memoryview, number: int) -> int:
    """In bytes, of a line counted from 1; or the text's end if it has no such line."""
    line = next(islice(LINE.finditer(text), number - 1, None), None)
    return line.start() if line else len(text)


def _own_parser() -> Any:
    """The csv module's parser, loaded afresh. Its limit on a cell's length is then ours, not the process's."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    # An open quote may run on for any length, and that is reported by its line.
    parser.field_size_limit(2**31 - 1)
    return parser


_PARSER = _own_parser()
SplitError: type[Exception] = _PARSER.Error


class Dialect(NamedTuple):
    delimiter: str  # a space stands for any run of spaces and tabs
    quotes: bool = True
    is_padded: bool = False  # only two spaces or more part cells, so one may lie inside a value

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return _PARSER.reader(
            map(self._tidy, lines),
            delimiter="\t" if self.is_padded else self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def _tidy(self, line: str) -> str:
        if self.is_padded:
            return re.sub(r"[ \t]{2,}", "\t", line.strip()) + "\n"
        if self.delimiter == " ":
            line = line.replace("\t", " ").strip(" \r\n")
            # The mark of a comment is no cell, so it is tied to the next word.
            return re.sub(r"^# +", "#\u00a0", line) + "\n"
        if '" ' in line:
            # The csv module allows spaces before an opening quote, but none after a closing one.
            return re.sub(rf'" +(?={re.escape(self.delimiter)}|\r|$)', '"', line)
        return line
