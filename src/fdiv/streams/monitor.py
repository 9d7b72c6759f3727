"""Many batches against a reference, with a limit from how much the reference's own periods differ."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.checks import generator
from fdiv._core.notices import InputError
from fdiv._runtime.threads import single_threaded_blas
from fdiv.report.batches import batches_report
from fdiv.streams.check import BatchCheck
from fdiv.streams.reference import Reference
from fdiv.streams.sentences import Score, describe
from fdiv.tables.values.frames import as_table


class Monitor:
    """Checks batches against a reference. Variation that the reference's own periods show raises no alarm.

    Each period is scored against the others, and the limit is a rank among those scores. If a batch is like one more
    period, it exceeds that with at most the stated chance.

    Args:
        reference: A list of batches, which are its periods; or one table, which is cut into periods like each batch.
        groups: The column whose rows belong together. No period parts them.
        time: The column that orders the rows, or True if they are in order. Neither column is compared.
        false_alarm_rate: The share of ordinary batches that may raise an alarm. Showing 5% takes 19 periods.
        rng: Seeds the random choices.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = np.random.default_rng(0).normal(size=(21, 100, 2))
        >>> monitor = fdiv.Monitor(list(weeks[:20]))
        >>> monitor.check(weeks[20]).alarm, monitor.check(weeks[20] + [0, 1]).alarm
        (False, True)

    References:
        Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World, on limits from ranks.
    """

    def __init__(
        self, reference: Any, *, groups: Any = None, time: Any = None, false_alarm_rate: float = 0.05, rng: Seed = None
    ) -> None:
        if not (isinstance(false_alarm_rate, float | np.floating) and 0 < false_alarm_rate < 1):
            raise InputError(f"The false-alarm rate must lie between 0 and 1, such as 0.05; got {false_alarm_rate!r}.")
        if not all(each is None or isinstance(each, str | int) for each in (groups, time)):
            raise InputError("A monitor's groups and time must name columns, since every batch needs its own values.")
        seed = int(generator(rng).integers(2**63))
        self._reference = Reference(reference, groups, time, float(false_alarm_rate), seed)

    def check(self, batch: Any) -> BatchCheck:
        """A batch that cannot be compared, such as one without a column, raises an alarm rather than an error."""
        reference = self._reference
        try:
            table = as_table(batch, "The batch").copy()
            typed = reference.rows_of(table)
        except InputError as error:
            return self._refused(error)
        limit = reference.limit(len(typed))
        with single_threaded_blas():
            values = limit.baseline.scores(typed) / limit.scales
        scores = sorted(map(Score, values.tolist(), limit.baseline.columns), reverse=True)
        by_column: dict[str | int, float] = {}
        for value, columns in scores:
            for place in columns:
                by_column.setdefault(reference.prepared.fields[place].name, value)
        summary, notices = describe(reference, table, scores, limit)
        return BatchCheck(
            scores[0].value, limit.value, limit.rate, summary, by_column, None, tuple(notices), (reference, table)
        )

    def report(self, path: str | os.PathLike[str], checks: Mapping[str, BatchCheck] | Sequence[BatchCheck]) -> None:
        """Write some checks, in order, as one HTML page with a timeline and a map of the columns."""
        listed = checks if isinstance(checks, Iterable) else [checks]
        labelled = list(listed.items() if isinstance(listed, Mapping) else enumerate(listed, 1))
        if not (labelled and all(isinstance(check, BatchCheck) for _, check in labelled)):
            raise InputError("checks must be one or more results of Monitor.check, in a list or by name.")
        batches = [{"name": str(name)} | check.to_dict() for name, check in labelled]
        batches_report(batches).write(path, {"false_alarm_rate": f"{self._reference.rate:g}"})

    def _refused(self, error: InputError) -> BatchCheck:
        limit = self._reference.limit(len(self._reference.typed))
        return BatchCheck(math.inf, limit.value, limit.rate, f"not compared: {error}", {}, str(error), (), None)
