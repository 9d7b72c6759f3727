"""Nats or bits."""

import math
from typing import Any, NamedTuple

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import is_in_nats


class Unit(NamedTuple):
    name: str | None
    per_nat: float

    def convert(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields of an estimate or a comparison, with every divergence among them in this unit."""
        converted = self._scaled(fields, "value", "raw", "standard_error")
        converted["interval"] = [end * self.per_nat for end in fields["interval"]]
        converted["unit"] = self.name
        if "columns" in fields:
            converted["columns"] = self._scaled(fields["columns"], *fields["columns"])
            converted = self.convert_changes(converted)
            converted["segments"] = [self._scaled(segment, "value") for segment in fields["segments"]]
        if "mix" in fields:
            converted["mix"] = self.convert(fields["mix"])
        if "target_shift" in fields:
            shift = fields["target_shift"]
            converted["target_shift"] = shift | {key: self.convert(shift[key]) for key in ("inputs", "relation")}
        return converted

    def convert_changes(self, fields: dict[str, Any]) -> dict[str, Any]:
        changes = {name: self._scaled(own, "value", "relation", "upper") for name, own in fields["changes"].items()}
        return fields | {"changes": changes}

    def _scaled(self, fields: dict[str, Any], *keys: str) -> dict[str, Any]:
        return fields | {key: fields[key] * self.per_nat for key in keys}


NATS = Unit("nats", 1.0)
BITS = Unit("bits", 1 / math.log(2))


def unit_of(divergence: Divergence, bits: bool) -> Unit:
    if not is_in_nats(divergence):
        return no_unit(divergence.name, bits)
    return BITS if bits else NATS


def no_unit(measure: str, bits: bool) -> Unit:
    if bits:
        raise InputError(f"{option('bits')} is for logarithmic divergences, and {measure} has no unit.")
    return Unit(None, 1.0)
