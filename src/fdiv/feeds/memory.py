"""What a feed has learnt from its files so far. It holds no value of any row but the last one's time."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fdiv.feeds.calendar import Calendar, Seen
from fdiv.feeds.edges import Span
from fdiv.feeds.timing import Timing


@dataclass
class Memory:
    columns: list[str] | None = None  # the reference's, once it has been read
    timing: Timing | None = None
    calendar: Calendar | None = None
    undated_share: float = 0.0  # of the reference's rows, those with no time
    last_offset: tuple[float, float] | None = None  # the last instant that had an offset written, and that offset
    last_placed: int | None = None  # the latest period that only the monitor could tell
    gaps: list[int] = field(default_factory=list)  # the periods that were missing before such ones
    digests: dict[str, str] = field(default_factory=dict)  # of the batches that have no period, by name
    reused: dict[str, tuple[int, str | None]] = field(default_factory=dict)  # a name's files so far; the last's digest

    def to_dict(self) -> dict[str, Any]:
        plain = vars(self) | {"timing": self.timing and vars(self.timing)}
        if self.calendar:
            seen = [[number, *each.span, *each[1:]] for number, each in self.calendar.seen.items()]
            plain["calendar"] = [self.calendar.every, self.calendar.reference_end, seen]
        return plain

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "Memory":
        memory = cls(**copy.deepcopy(dict(plain)))
        if timing := plain.get("timing"):
            memory.timing = Timing(tuple(timing["columns"]), timing["date_order"])
        if plain.get("calendar"):
            every, reference_end, rows = plain["calendar"]
            seen = {
                number: Seen(Span(size, first, last), (covered[0], covered[1]), digest, runs_on)
                for number, size, first, last, covered, digest, runs_on in rows
            }
            memory.calendar = Calendar(every, seen, reference_end, is_resumed=True)
        return memory
