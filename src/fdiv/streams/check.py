"""The result of checking one batch."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv.samples.comparison import Comparison
from fdiv.streams.reference import Reference
from fdiv.tables.values.table import Table


@dataclass(frozen=True, repr=False)
class BatchCheck:
    """What `Monitor.check` found.

    Attributes:
        value: How far the batch's oddest column lies from the reference's periods, in their standard deviations.
            It is infinite if the batch could not be compared.
        limit: What the reference's own periods exceed only at the false-alarm rate.
        false_alarm_rate: The rate that the limit holds. It is above the one asked for if there are too few periods.
        summary: What changed, in words.
        columns: Each column's own value, the largest first.
        error: Why the batch could not be compared, or None.
        warnings: A `Notice` for each doubt.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = list(np.random.default_rng(0).normal(size=(20, 100, 2)))
        >>> fdiv.Monitor(weeks).check(np.empty((0, 2))).error
        'The batch has no rows.'
    """

    value: float
    limit: float
    false_alarm_rate: float
    summary: str
    columns: dict[str | int, float]
    error: str | None
    warnings: tuple[Notice, ...]
    _compared: tuple[Reference, Table] | None = field(compare=False)

    @property
    def alarm(self) -> bool:
        return self.value > self.limit

    @cached_property
    def comparison(self) -> Comparison:
        """Of the reference with the batch. It is made when it is first asked for."""
        if self._compared is None:
            raise InputError(self.error)
        reference, batch = self._compared
        return reference.compare(batch)

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as plain values."""
        keys = ("value", "limit", "alarm", "false_alarm_rate", "summary", "error")
        columns = {str(name): value for name, value in self.columns.items()}
        return {key: getattr(self, key) for key in keys} | {"columns": columns} | notice_fields(self.warnings)

    def __repr__(self) -> str:
        verdict = "alarm" if self.alarm else "ok"
        headline = f"BatchCheck({verdict}, {self.value:.3g} against {self.limit:.3g}: {self.summary})"
        return "\n".join([headline, *(f"  Warning: {sentence}" for sentence in self.warnings)])
