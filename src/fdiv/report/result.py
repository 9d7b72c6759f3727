"""The one result of every function that reports."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv.report.pages.parts import Listing, Page, Paragraph


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What was found, for a person and for a program. Users' text is as it came: show it through `printable`.

    Attributes:
        finding: The result in one line.
        inputs: What was read, in a line for each source.
        sections: Each `Paragraph` and `Listing`, in order.
        fields: The plain values, under the keys that the manual lists for JSON.
        result: What is described: a `Comparison`, `ChangePoints`, a `SetClustering`, a matrix or an `Estimate`.
            None for batches.
        verdict: The outcome of a monitor or of the gates, or None. If some gates failed, it is theirs alone.
        failed: Whether a gate failed, or the monitor raised an alarm.

    Examples:
        >>> import fdiv
        >>> report = fdiv.report.compare_samples([["a"] * 40, ["b"] * 40], fail_above=0.1)
        >>> report.verdict, report.failed
        ('Failed: js is above 0.1.', True)
    """

    finding: str
    inputs: Sequence[str]
    sections: Sequence[Paragraph | Listing]
    fields: dict[str, Any]
    result: Any = None
    verdict: str | None = None
    failed: bool = False
    # Pictures take time, so a page is made from its settings only if it is wanted.
    _page: Callable[[Mapping[str, str]], Page] | None = None

    @property
    def warnings(self) -> list[Notice]:
        """A `Notice` for each doubt."""
        return self.fields["warnings"]

    def to_json(self) -> str:
        """The `fields` as strict JSON, in which infinity is the string "inf"."""
        return json.dumps(_for_json(self.fields), indent=2, allow_nan=False)

    def write(self, path: str | os.PathLike[str], settings: Mapping[str, str] | None = None) -> None:
        """Write one HTML page, which needs no network and runs no script. It lists the `settings` at its end."""
        if self._page is None:
            raise InputError("Only comparisons, change points, batches and clusters have a page.")
        from fdiv.report.pages.html import write_page

        write_page(Path(path), self._page(settings or {}))

    def __repr__(self) -> str:
        return f"Report({self.finding})"


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        if isinstance(value.get("warnings"), list):
            value = value | notice_fields(value["warnings"])
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    return value
