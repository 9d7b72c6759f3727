"""What a column's name suggests. A name is only ever one piece of evidence, beside the column's values."""

import re
from enum import Enum, auto
from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PEOPLE = _words(
    "user subject subj patient person participant customer cust client member employee student pupil visitor "
    "respondent player driver guest donor individual household family account session cookie "
    "email mail phone ssn ip username uid pid usubjid"
)
_UNITS = _words(
    "school class classroom firm company site centre center clinic hospital village store shop device sensor machine "
    "vehicle batch lot cluster group unit plot animal litter team order invoice receipt ticket transaction trip visit"
)
_ID_ENDINGS = _words("id uuid guid key no nr num number ref hash")
_PERSON_ENDINGS = _ID_ENDINGS | _words("name code address")
_PERSONAL = _words("surname forename firstname lastname fullname address passport iban")
_NAME_KINDS = _words("first last full given family")
_ATTRIBUTES = _words(
    "code type kind category status currency sku product label model version plan zip postcode "
    "age price amount cost count size distance weight height score rate income salary revenue total quantity value"
)
_BIRTH = _words("birth born dob birthday birthdate bday built founded")
_MOMENTS = _words("date datetime timestamp time ts dt epoch unix when at on")
_CALENDAR = _words("year yr quarter month week wk weekday dow day doy hour minute period wave")
_COUNTERS = _words("t step iteration iter draw tick frame seq sequence index idx row")
_SERIES = _words("chain walker run seed replicate")
_EVENTS = _words(
    "created create updated modified inserted loaded logged recorded received sent placed event order transaction "
    "purchase sale invoice arrival visit observation snapshot export load report log"
)
_FILLERS = _words("of the no num number id utc local iso s ms sec seconds")


class Hint(Enum):
    PERSON = auto()  # customer_id, email
    ID = auto()  # order_no, key
    UNIT = auto()  # school, sensor
    ATTRIBUTE = auto()  # currency, product_id, price
    BIRTH = auto()  # born, year_built
    TIME = auto()  # created_at, month, step
    SERIES = auto()  # chain, run
    NONE = auto()


@lru_cache(maxsize=2**12)
def words_in(name: str | int) -> tuple[str, ...]:
    """The words of snake_case, camelCase or prose, in lower case."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(name))]
    if words and words[-1].endswith("id") and words[-1][:-2] in _PEOPLE | _UNITS:
        return (*words[:-1], words[-1][:-2], "id")
    return tuple(words)


def hint(name: str | int) -> Hint:
    words = words_in(name)
    if not words or "per" in words:
        return Hint.NONE
    if _BIRTH.intersection(words):
        return Hint.BIRTH
    clock_words = _MOMENTS | _CALENDAR | _COUNTERS
    rest = set(words) - _FILLERS - _EVENTS
    # A letter and a number, as in t3, is one of many features.
    if (rest and rest <= clock_words and not re.fullmatch(r"[tT]\W?\d+", str(name))) or words[-1] == "created":
        return Hint.TIME

    *start, last = words
    if last in _PERSON_ENDINGS and start and start[-1] in _PEOPLE:
        return Hint.PERSON
    if last in _PEOPLE and (not start or last in ("email", "mail", "phone", "ip")):
        return Hint.PERSON
    noun = start[-1] if last in _ID_ENDINGS and start else last
    if noun in _ATTRIBUTES:
        return Hint.ATTRIBUTE
    if noun in _SERIES:
        return Hint.SERIES
    if last in _ID_ENDINGS or words == ("unnamed",):
        return Hint.ID
    return Hint.UNIT if last in _UNITS else Hint.NONE


def names_a_moment(name: str | int) -> bool:
    """Whether it names some date or time, be it the row's own or not: shipped_on, due_date."""
    return hint(name) in (Hint.TIME, Hint.BIRTH) or bool(_MOMENTS.intersection(words_in(name)))


def may_name_a_measurement(name: str | int) -> bool:
    """A runner's time and a film's year have the names of clocks."""
    return words_in(name) in (("time",), ("t",), ("year",), ("index",))


def is_personal(name: str | int) -> bool:
    words = words_in(name)
    is_own_name = words[-1:] == ("name",) and bool(_NAME_KINDS.intersection(words))
    return hint(name) is Hint.PERSON or is_own_name or bool(_PERSONAL.intersection(words))
