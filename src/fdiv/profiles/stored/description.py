"""A layout as plain values for JSON, and back. The manual describes the keys, which a format's version fixes."""

from typing import Any

import numpy as np

from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.medians import MedianResidual
from fdiv.profiles.binning.relations import Departure
from fdiv.profiles.binning.residuals import normal_scores
from fdiv.profiles.binning.trimmed import LinearResidual, Standardised
from fdiv.profiles.layout.columns import ColumnLayout
from fdiv.profiles.layout.edges import Scale
from fdiv.profiles.layout.layout import Layout, Relation, Suspect
from fdiv.profiles.layout.listing import Luck
from fdiv.profiles.layout.parting import Parting
from fdiv.tables.bookkeeping.draft import Doubt
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column import aspects
from fdiv.tables.meaning.column.field import Field, Since

Plain = dict[str, Any]

_FIELD_KEYS = ("name", "kind", "declared", "origin", "date_order", "is_duration", "encoding", "left_out")
_DESIGN_KEYS = ("groups", "time", "is_declared", "are_blocks_inferred")
# Each aspect's class, and the attributes that make one.
_ASPECTS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "gaps": (aspects.Gaps, ()),
    "era": (aspects.Era, ("borders", "labels")),
    "time of day": (aspects.TimeOfDay, ()),
    "length": (aspects.Length, ("is_counter",)),
    "pattern": (aspects.Pattern, ("is_layout", "labels")),
    "buckets": (aspects.Buckets, ("count",)),
}


def described(layout: Layout) -> Plain:
    design = layout.design
    # Names may be numbers, which JSON's keys may not.
    return {
        "kinds": dict(layout.kinds),
        "named": layout.named,
        "design": {key: getattr(design, key) for key in _DESIGN_KEYS}
        | {
            "set_aside": [*map(list, design.set_aside.items())],
            "offsets": list(design.offsets),
            "overrulable": list(design.overrulable),
            "doubts": [*map(list, design.doubts)],
        },
        "kept": list(layout.kept),
        "ignored": list(layout.ignored),
        "suspects": [[name, *suspect] for name, suspect in layout.suspects.items()],
        "parts": _parting(layout.parting),
        "parts_if_no_groups": _parting(layout.if_no_groups),
        "is_dependent": layout.is_dependent,
        "weights": _field(layout.weights),
        "columns": [_column(each) for each in layout.columns],
        "relations": [_relation(each) for each in layout.relations],
        "fitted_share": layout.fitted_share,
    }


def layout_from(plain: Plain) -> Layout:
    design = plain["design"]
    columns = [_column_from(place, each) for place, each in enumerate(plain["columns"])]
    own = [column.own for column in columns]
    return Layout(
        kinds=plain["kinds"],
        named=plain["named"],
        design=Design(
            sizes=(0, 0),
            **{key: design[key] for key in (*_DESIGN_KEYS, "offsets", "overrulable")},
            set_aside=dict(design["set_aside"]),
            doubts=[Doubt(*each) for each in design["doubts"]],
        ),
        kept=plain["kept"],
        ignored=plain["ignored"],
        suspects={name: Suspect(*suspect) for name, *suspect in plain["suspects"]},
        parting=_parting_from(plain["parts"]),
        if_no_groups=_parting_from(plain["parts_if_no_groups"]),
        is_dependent=plain["is_dependent"],
        weights=_field_from(plain["weights"]),
        columns=columns,
        relations=[_relation_from(each, own) for each in plain["relations"]],
        fitted_share=plain["fitted_share"],
    )


def _listed(values: Any) -> Any:
    return values.tolist() if isinstance(values, np.ndarray) else list(values) if isinstance(values, tuple) else values


def _parting(parting: Parting | None) -> Plain | None:
    if parting is None:
        return None
    return {"by": parting.by, "most": parting.most, "field": _field(parting.field), "era": _listed(parting.era)}


def _parting_from(plain: Plain | None) -> Any:
    return plain and Parting(plain["by"], plain["most"], _field_from(plain["field"]), plain["era"] and (*plain["era"],))


def _field(field: Field | None) -> Plain | None:
    if field is None:
        return None
    if field.aspect:
        name, keys = next((name, keys) for name, (kind, keys) in _ASPECTS.items() if isinstance(field.aspect, kind))
        aspect = {key: _listed(getattr(field.aspect, key)) for key in keys}
        return {"aspect": name, "settings": aspect, "of": _field(field.source), "left_out": field.left_out}
    since = field.since and {"time": _field(field.since.time), "counts_days": field.since.counts_days}
    plain = {key: getattr(field, key) for key in _FIELD_KEYS}
    return plain | {"words": list(field.words), "spellings": [*map(list, field.spellings.items())], "since": since}


def _field_from(plain: Plain | None) -> Any:
    if plain is None:
        return None
    if "aspect" in plain:
        kind, keys = _ASPECTS[plain["aspect"]]
        settings = {key: plain["settings"][key] for key in keys}
        if "borders" in settings:
            settings["borders"] = np.array(settings["borders"], float)
        return _field_from(plain["of"]).by_aspect(kind(**settings), plain["left_out"])
    # A layout finds the time by its name.
    since = plain["since"] and Since(0, _field_from(plain["since"]["time"]), plain["since"]["counts_days"])
    settings = {key: plain[key] for key in _FIELD_KEYS}
    return Field(**settings, words=plain["words"], spellings=dict(plain["spellings"]), since=since)


def _scale(scale: Scale | None) -> Plain | None:
    return None if scale is None else {"edges": scale.edges.tolist(), "spread": scale.spread}


def _scale_from(plain: Plain | None) -> Any:
    return plain and Scale(np.array(plain["edges"], float), plain["spread"])


def _column(column: ColumnLayout) -> Plain:
    return {
        "field": _field(column.field),
        "scale": _scale(column.scale),
        "numbers": column.numbers.tolist(),
        "in_parts": column.in_parts,
        "luck": list(column.luck),
        "counts": column.counts.tolist(),
    }


def _column_from(place: int, plain: Plain) -> ColumnLayout:
    field, scale = _field_from(plain["field"]), _scale_from(plain["scale"])
    numbers, counts = np.array(plain["numbers"], float), np.array(plain["counts"], int)
    return ColumnLayout(place, field, scale, numbers, plain["in_parts"], Luck(*plain["luck"]), counts)


def _relation(relation: Relation) -> Plain:
    of = relation.of
    plain = {"columns": list(relation.columns), "scales": [_scale(each) for each in relation.scales]}
    if isinstance(of, Departure):
        return plain | {"kind": "usual", "usual": of.usual.tolist(), "counts": list(of.counts)}
    if isinstance(of, MedianResidual):
        return plain | {
            "kind": "median",
            "predicted": [None if np.isnan(each) else each for each in of.predicted.tolist()],
        }
    assert isinstance(of, LinearResidual)
    terms = [_term(each) for each in (of.own, *of.partners)]
    return plain | {"kind": "linear", "terms": terms, "slopes": of.slopes.tolist(), "intercept": of.intercept}


def _relation_from(plain: Plain, own: list[Bins]) -> Relation:
    columns = tuple(plain["columns"])
    first, second = own[columns[0]], own[columns[1]]
    of: Any
    if plain["kind"] == "usual":
        of = Departure(first, second, np.array(plain["usual"], int), plain["counts"])
    elif plain["kind"] == "median":
        of = MedianResidual(first, second, np.array(plain["predicted"], float))
    else:
        target, *partners = (_term_from(each, own) for each in plain["terms"])
        of = LinearResidual(target, partners, np.array(plain["slopes"], float), plain["intercept"])
    return Relation(columns, of, [_scale_from(each) for each in plain["scales"]])


def _term(term: Any) -> list[float]:
    """A column's place; and its centre and spread, unless it stands for its normal scores."""
    return (
        [term.place, float(term.centre), float(term.spread)] if isinstance(term, Standardised) else [*term.of.columns]
    )


def _term_from(plain: list[Any], own: list[Bins]) -> Any:
    return Standardised(*plain) if len(plain) > 1 else normal_scores(own[plain[0]])
