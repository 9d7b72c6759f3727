"""The answers from two profiles alone."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import LEVEL, Change, Estimate, Explanation, Segment, TwoSampleTest
from fdiv._core.spelling import option
from fdiv._core.text import named
from fdiv._runtime.threads import single_threaded_blas
from fdiv.profiles.by_column import changes_by_column
from fdiv.profiles.changes import Changes, find_changes
from fdiv.profiles.comparing.profile_pair import ProfilePair, Reading
from fdiv.profiles.comparing.total import Total, total_js
from fdiv.profiles.profile import Profile
from fdiv.samples.answers.base import Cited, Input, RowScores, without_rows
from fdiv.samples.explaining.shares import shares_from_counts
from fdiv.samples.testing.overall import from_pvalue
from fdiv.tables.design.design import FEW_UNITS, Design
from fdiv.tables.meaning.column.field import EMPTY, Field
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of

METHOD = "profile"
_COVERS = "the noise of both samples, but no difference that takes three or more columns to see"
# A column is pictured by so many values of each sample.
_PICTURED_VALUES = 20_000
# A notice says if the bins cannot tell this share of the rows apart, which could hide a js of 0.035.
_STRAYED = 0.05


@dataclass(frozen=True, eq=False)
class FromCounts:
    profiles: Sequence[Profile]
    schema_change: SchemaChange
    reading: Reading
    rng: np.random.Generator
    rows = None
    can_explain = True
    method_name = METHOD

    @cached_property
    def pair(self) -> ProfilePair:
        censuses = [each._census for each in self.profiles]
        return ProfilePair(self.profiles[0]._layout, censuses, self.reading, salted(deepcopy(self.rng)))

    @cached_property
    def found(self) -> Changes:
        with single_threaded_blas():
            return find_changes(self.pair)

    @cached_property
    def total(self) -> Total:
        return total_js(self.pair, self.found)

    @property
    def inputs(self) -> list[Input]:
        layout = self.pair.layout
        kinds = {str(each.field.name): str((each.field.source or each.field).kind) for each in layout.columns}
        unlisted = {str(each.field.name) for each in layout.columns if each.field.left_out == EMPTY}
        used = [name for name in kinds if name in self.reading.compared and name not in unlisted]
        kind = [kinds[name] for name in used]
        return [Input(each.name, each.rows, used, kind, list(each.notes)) for each in self.profiles]

    @property
    def fields(self) -> list[Field]:
        plainest = {field.name: field for field in reversed([*self.pair.fields.values()]) if not field.left_out}
        return list(reversed(plainest.values()))

    @cached_property
    def design(self) -> Design:
        design = self.pair.design
        return replace(design, set_aside=dict([*design.set_aside.items(), *self.schema_change.left_out.items()]))

    @cached_property
    def notices(self) -> list[Notice]:
        notices = list(self.schema_change.notices)
        x, y = self.profiles
        if np.array_equal(*(each._census.by_part.sum(axis=0) for each in self.profiles)) and x.rows > 100:
            sentence = f"{x.name} and {y.name} have the very same counts. Check that you passed two different samples."
            notices.append(Notice("same-rows", sentence))
        for profile, counted in zip(self.profiles, self.pair.counts.sizes.tolist(), strict=True):
            if counted < profile.rows and not self.pair.layout.weights:
                sentence = (
                    f"Dropped {profile.rows - counted:,} of the {profile.rows:,} rows of {profile.name} for missing "
                    "values. The result describes the complete rows only."
                )
                notices.append(Notice("rows-dropped", sentence))
        if strayed := [
            each.name for place, each in self.pair.fields.items() if self.pair.strayed_share(place) > _STRAYED
        ]:
            sentence = (
                f"In {listing(strayed, 3)}, the rows of both tables have left the bins that another table lent, so a "
                f"difference there may go unseen. Make a profile of one of them without {option('like')}."
            )
            notices.append(Notice("outside-bins", sentence))
        designs = {field.name: self.pair.units_of([place]).design for place, field in self.pair.fields.items()}
        if few := [name for name, design in designs.items() if design and min(design.units) < FEW_UNITS]:
            sentence = (
                f"There are under {FEW_UNITS} independent groups or blocks of time in {listing(few, 3)}, so only a "
                "gross difference can be told from chance there. The value may be far too low; compare more of them."
            )
            notices.append(Notice("few-groups", sentence))
        return notices

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate:
        if divergence != catalogue.get("js") or method is not None:
            raise without_rows(f"Any divergence but js, or a {option('method')},")
        sentence = (
            "A profile holds no rows, so this js covers only each column and pairs of them. For all that a model can "
            f"find, make the profile with {option('keep_rows', ...)}."
        )
        return self.estimate_at(self.total.value, [Notice("columns-and-pairs", sentence), *self.notices])

    def estimate_at(self, js: float, notices: Sequence[Notice]) -> Estimate:
        """With the noise that the counts leave in a js of this size."""
        pair, total = self.pair, self.total
        effective = pair.effective_rows(total.columns or list(pair.fields))
        # A js is nearly a multiple of a noncentral χ². Near its greatest value it varies less, as a share does.
        variance = js * (1 - js / math.log(2)) * float((1 / effective).sum()) / 2
        noise = max(each.noise for each in self.found.own.values() if math.isfinite(each.noise) or not each.js)
        noise = noise if math.isfinite(noise) else 0.0
        design = pair.units_of(total.columns or list(pair.fields)).design
        freedom = max(1, min(design.units if design else pair.counts.sizes) - 1)
        details: dict[str, Any] = {"rows": [each.rows for each in self.profiles], "interval_covers": _COVERS}
        details["counts_allow"] = max(js, total.most)
        if self.design.set_aside or not self.design.is_plain:
            details["reading"] = str(self.design)
        limit = max(each._replace(js=0.0).upper(pair.effective_rows([place])) for place, each in self.found.own.items())
        # The interval reaches from the largest single change to the sum of them all.
        widening = {"unseen": total.most - js + 2 * noise, "lift": min(0.0, total.least - js)}
        return estimate_of(catalogue.get("js"), js, variance**0.5, freedom, METHOD, notices, details, limit, **widening)

    def test(self, n_resamples: int) -> TwoSampleTest:
        return from_pvalue(self.found.pvalue, n_resamples, self.notices, self.design)

    def changes(self) -> dict[str | int, Change]:
        return self._by_column

    def segments(self) -> list[Segment]:
        raise without_rows("Finding segments")

    def explain(self, divergence: Divergence) -> Explanation:
        total = self.estimate(divergence)
        no_scores, no_rows = np.empty(0), np.empty(0, int)
        return Explanation(total, self.shares(total.value), no_scores, no_scores, no_rows, no_rows)

    def shares(self, total: float) -> dict[str | int, float]:
        """Each column's part of the sure changes, the largest first."""
        shares = dict.fromkeys([*(field.name for field in self.fields), *self._by_column], 0.0)
        known = sorted((each for each in self.found.beyond_chance() if each.js), key=lambda each: -each.joint)
        if known and total:
            of_places = shares_from_counts(known, total, len(self.pair.layout.columns), salted(deepcopy(self.rng)))
            for place in np.flatnonzero(of_places).tolist():
                shares[self.pair.fields[place].name] += float(of_places[place])
        return dict(sorted(shares.items(), key=lambda each: -each[1]))

    def cited(self, explanation: Explanation) -> list[Cited]:
        return [Cited([], []), Cited([], [])]

    def pictured(self, name: str | int) -> tuple[Field, list[Floats]]:
        places = [place for place, field in self.pair.fields.items() if field.name == name]
        place = next((each for each in places if self.found.own[each].pvalue <= LEVEL), places[0])
        field, tally = self.pair.fields[place], self.pair.tally(place)
        if field.kind == "text":
            field = replace(field, words=[*(field.words[int(code)] for code in tally.values), "(any other)"])
        samples = []
        for side, share in enumerate(tally.present / tally.sizes):
            count = round(share * _PICTURED_VALUES)
            values = tally.quantiles(side, (np.arange(count) + 0.5) / max(count, 1)) if count else np.empty(0)
            samples.append(np.append(values, np.full(_PICTURED_VALUES - count, np.nan)))
        return field, samples

    def scores(self) -> Iterator[RowScores]:
        raise without_rows("Scoring rows")

    def importance_weights(self) -> tuple[Floats, list[Notice]]:
        raise without_rows("Weighting rows")

    def keeping(self, columns: Sequence[str | int]) -> "FromCounts":
        if uncounted := [name for name in columns if name not in self.pair.layout.suspects]:
            name = uncounted[0]
            raise InputError(
                f"{named(name)} may be data, but the profile set it aside and has not counted its values. Make the "
                f"profile again with {option('keep', name)}; or say what it is, or leave it out."
            )
        return self._read_as(kept=[*self.reading.kept, *map(str, columns)])

    def without_series(self) -> "FromCounts":
        return self._read_as(may_be_series=False)

    def of_column(self, name: str | int) -> "FromCounts":
        return self._read_as(compared=[str(name)], has_groups=False, may_be_series=False)

    @cached_property
    def _by_column(self) -> dict[str | int, Change]:
        return changes_by_column(self.found, self.pair)

    def _read_as(self, **changes: Any) -> "FromCounts":
        return replace(self, reading=self.reading._replace(**changes))
