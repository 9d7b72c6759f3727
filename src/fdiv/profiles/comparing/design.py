"""How two profiles' rows were read, as a comparison shows it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fdiv.profiles.comparing.tables import Tables
from fdiv.profiles.comparing.units import ColumnUnits
from fdiv.tables.bookkeeping.dates import TIME
from fdiv.tables.bookkeeping.draft import Doubt
from fdiv.tables.design.design import Design, Role


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CountedDesign(Design):
    """Its units are the parts, or the blocks of them."""

    parts: tuple[int, int] | None  # None if rows are independent
    is_in_time: bool
    has_weights: bool

    @property
    def units(self) -> tuple[int, int]:
        return self.parts or self.sizes

    @property
    def is_plain(self) -> bool:
        return self.parts is None and not self.has_weights

    def _units_in_words(self) -> str:
        if self.parts is None:
            return "as independent"
        counts = "{:,} and {:,}".format(*self.parts)
        if self.is_in_time:
            return f"in {counts} blocks of {self._time_in_words()}"
        return f"in groups{self._groups_in_words()}, and counted in {counts} parts"


def counted_design(
    counts: Tables,
    compared: Collection[str],
    groups: Role,
    suspects: Mapping[str | int, str],
    units: Sequence[ColumnUnits],
) -> CountedDesign:
    """`suspects` has the reasons of those that were set aside, and `units` those of the columns with dependent rows."""
    layout, roles = counts.layout, counts.layout.design
    parts = min((each.design.units for each in units if each.design), key=sum, default=None)
    has_blocks = parts is not None and counts.parting.is_ordered
    times = [roles.time, *(name for name, reason in suspects.items() if reason == TIME), has_blocks or None]
    doubted = [name for name in suspects if layout.suspects[name].is_doubtful]
    n, m = counts.sizes.tolist()
    return CountedDesign(
        sizes=(n, m),
        groups=groups,
        time=next((each for each in times if each is not None), None),
        set_aside={name: why for name, why in (*roles.set_aside.items(), *suspects.items()) if str(name) in compared},
        offsets=roles.offsets,
        is_declared=roles.is_declared,
        are_blocks_inferred=has_blocks and roles.are_blocks_inferred and groups is None,
        overrulable=[*roles.overrulable, *(layout.suspects[name].role for name in suspects)],
        doubts=[*roles.doubts, *(Doubt(name, layout.suspects[name].role) for name in doubted)],
        missing={each.field.name: counts.missing(each.place) for each in reversed(layout.columns)},
        design_effect=max((each.design_effect for each in units), default=1.0),
        parts=parts,
        is_in_time=counts.parting.is_ordered,
        has_weights=layout.weights is not None,
    )
