"""What the data's own clock showed at each instant."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError
from fdiv._core.text import SECONDS_A_DAY as DAY

HOUR = 3600
# Every zone's offset is a multiple of this, and its changes fall on one. So no period starts inside such a slot.
SLOT = 900
# Zones have rules from 1900 to 2100, and keep their offsets beyond.
_RULED = (-2.2e9, 4.1e9)
# Clocks change by at most two hours, and at least four weeks apart. Other offsets are those of several places.
_LARGEST_CHANGE, _SHORTEST_STAY = 2 * HOUR, 27 * DAY
# Rows from several places go by the offset that this share of them have, and else by UTC.
_MOST_ROWS = 0.75
# Where no row shows when clocks changed, it was at 02:00, and on a Sunday, as in most of Europe and America.
_CHANGE_TIME, _FIRST_SUNDAY = 2 * HOUR, 3 * DAY


@dataclass(frozen=True, eq=False)
class Clock:
    """Times are seconds since 1970: instants in UTC, and local times as if they were."""

    changes: Floats  # the instants at which it was set, in order
    offsets: Floats  # before the first of those, and after each

    @classmethod
    def fixed(cls, offset: float) -> "Clock":
        return cls(np.empty(0), np.array([offset], float))

    @classmethod
    def of_zone(cls, name: str, first: float, last: float) -> "Clock":
        """Over these instants, and the year on either side that their periods may reach."""
        zone = zone_named(name)
        start, stop = np.clip([first - 367 * DAY, last + 367 * DAY], *_RULED) // DAY
        days = np.arange(start, stop + 1) * DAY
        daily = _offsets_at(zone, days)
        changed = np.flatnonzero(np.diff(daily))
        changes = []
        for day in changed:
            slots = days[day] + np.arange(0, DAY + 1, SLOT)
            changes.append(slots[np.argmax(_offsets_at(zone, slots) != daily[day])])
        return cls(np.array(changes), np.append(daily[0], daily[changed + 1]))

    @classmethod
    def of_written(cls, instants: Floats, offsets: Floats, rows: Integers) -> "Clock":
        """From the offsets that so many rows have at these instants, which are in order."""
        changed = np.flatnonzero(np.diff(offsets))
        is_one_place = np.ptp(offsets) <= _LARGEST_CHANGE and (np.diff(instants[changed]) >= _SHORTEST_STAY).all()
        if is_one_place:
            changes = [_change_between(instants[i], instants[i + 1], offsets[i]) for i in changed]
            return cls(np.array(changes), np.append(offsets[0], offsets[changed + 1]))
        levels, codes = np.unique(offsets, return_inverse=True)
        shares = np.bincount(codes, rows) / rows.sum()
        return cls.fixed(levels[shares.argmax()] if shares.max() >= _MOST_ROWS else 0)

    def local(self, instants: Floats) -> Floats:
        return instants + self.offsets[self.changes.searchsorted(instants, "right")]

    def instant(self, local: float) -> float:
        """The first at which the clock showed that time or a later one."""
        passed = (self.changes + self.offsets[:-1]).searchsorted(local, "right")
        return float(max(local - self.offsets[passed], self.changes[passed - 1] if passed else -np.inf))


def zone_named(name: str) -> tzinfo:
    """From a name such as Asia/Tokyo, or an offset such as +09:00."""
    try:
        if re.fullmatch(r"[-+]\d\d:?\d\d", name):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise InputError(f"The time zone {name!r} is unknown. Write it as Europe/Paris or +01:00.") from None


def _offsets_at(zone: tzinfo, instants: Floats) -> Floats:
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    moments = ((epoch + timedelta(seconds=each)).astimezone(zone) for each in instants.tolist())
    return np.array([(moment.utcoffset() or timedelta()).total_seconds() for moment in moments])


def _change_between(before: float, after: float, old_offset: float) -> float:
    for spacing, phase in ((7 * DAY, _FIRST_SUNDAY + _CHANGE_TIME), (DAY, _CHANGE_TIME)):
        likely = after - (after + old_offset - phase) % spacing
        if likely > before:
            return likely
    return after // SLOT * SLOT
