"""The words that people and programs write in place of a missing value, in lower case."""

from itertools import product

# In a file these are missing among words too, since text has no other way to write a null.
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "?"})
_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
# As statistical offices print them: Eurostat's colon, the World Bank's two points, and dashes.
_PRINTED = {":", ".", "..", "...", "…", "-", "--", "–", "—", "n.a."}
# Among words these are words: no insurance, the minus strand. \N is the null of a database's dump.
MISSING_NUMBERS = MISSING | _SPREADSHEET_ERRORS | _PRINTED | {"none", "\\n"}
# Their usual spellings, for matching a whole column at once.
BLANKS = frozenset({each for word in MISSING_NUMBERS for each in (word, word.upper(), word.title())} | {"NaN", "NaT"})


def _in_every_case(word: str) -> set[str]:
    return set(map("".join, product(*zip(word, word.upper(), strict=True))))


# All that stands for no value, as it is written, where the other words of a column are numbers or dates.
NO_NUMBER = BLANKS.union(*map(_in_every_case, MISSING))
