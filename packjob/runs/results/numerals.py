"""Finds the whole number in a line of which a pattern's group has caught a part, or would not."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from packjob.runs.results import values

# After a word, a digit or a bracket a dash is a hyphen, as in step-100 and 3-4.
_SIGN = r"(?<![\w)\]%.+-])[-+\u2212]"
_NOT_FINITE = r"(?<!\w)(?i:nan|inf(?:inity)?)"
_WORD_END = r"(?!\w|-[A-Za-z])"
_WRAPPER = r"\b(?:(?:tf\.)?[Tt]ensor|[Aa]rray|(?:np|numpy)\.(?:float|u?int)\d+)\("
_THOUSANDS = r"(?<![\d,(\[{])[1-9]\d{0,2}(?:,\d{3})++(?!,?\d)(?:\.\d++(?!,\d))?+(?!\.\d)"
_DECIMAL = r"(?:\d++(?:\.\d++|\.(?=[eE][-+]\d))?|(?<![\w.])\.\d++)"
# An exponent without a sign must end the word, or it could be a part of a hash.
_EXPONENT = r"(?:[eEdD][-+]\d++|[eE]\d++(?![A-Za-z]))"
_VERSION = r"\d++(?:\.\d++){2,}"
_DECIMAL_COMMA = r"(?<![\d,(\[{])0,\d++(?![.,]\d)"

_BEFORE = re.compile(r"""[\s"'=:]*(?:[\w.]*\()?\[*""")
_AFTER = re.compile(r"""[\s"')\]},;.%]*""")
_UNUSUAL = re.compile(r"[-+\u2212(](?<!\d[-+])[\d.]|[nN][aA][nN]|[iI][nN][fF](?![oO])")
_OPENING = re.compile(r"\((?:\?P<\w+>|(?!\?))")


def _numeral(*with_commas: str) -> re.Pattern[str]:
    forms = "|".join([*with_commas, _DECIMAL + f"{_EXPONENT}?", _NOT_FINITE + _WORD_END])
    return re.compile(
        rf"(?P<version>{_VERSION})|(?P<wrapper>{_WRAPPER})?(?P<number>(?:{_SIGN})?(?:{forms}))"
        r"(?(wrapper)(?:,\s\w+=(?:[^()]|\(\))*\))?)"
    )


_NUMERAL, _NUMERAL_WITHOUT_COMMAS = _numeral(_THOUSANDS, _DECIMAL_COMMA), _numeral()


@cache
def widened(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """Lets the group also match a negative number, 1e-05, nan, inf and tensor(...).

    A line that the pattern passed over would leave an earlier value standing as the last.
    """
    text = pattern.pattern
    for opening in _OPENING.finditer(text):
        before, after = text[: opening.start()], text[opening.end() :]
        lead = rf"(?:{_WRAPPER})?(?:{_SIGN}(?=[\d.]|(?i:nan|inf)))?"
        end = "" if re.search(r"\)[A-Za-z]", after) else _WORD_END  # a unit may follow: nanms
        others = rf"\s*[-+]?{_NOT_FINITE}{end}|(?<![\w.])\d+[eE][-+]\d+"
        # A bracket that is escaped, or in a class, gives no group of that name.
        with suppress(re.error):
            if "own" in (wide := re.compile(f"{before}{lead}(?P<own>{others}|{after}")).groupindex:
                return wide
    return pattern


def searcher(pattern: re.Pattern[str]) -> Callable[[str], object]:
    """Tells whether the widened pattern matches a line.

    With no text before its group that is slow, so it is tried only where it could match more.
    """
    wide = widened(pattern)
    if not pattern.pattern.startswith(("(", ".", "\\", "[")):
        return wide.search
    return lambda line: pattern.search(line) or (_UNUSUAL.search(line) and wide.search(line))


def whole(match: re.Match[str], written: str) -> str:
    """The number that the group has touched, or else its own text. `written` is the pattern."""
    line, caught, (start, end) = match.string, match[1], match.span(1)
    if not caught.strip("."):  # a greedy pattern has left only the sentence's full stop
        start -= 1
    commas = re.sub(r"\{\d*,\d*\}", "", written)
    has_columns = "," in commas and "," not in caught
    numerals = (_NUMERAL_WITHOUT_COMMAS if has_columns else _NUMERAL).finditer(line)
    touched = [each for each in numerals if each.start() < end and start < each.end()]
    if len(touched) != 1 or (numeral := touched[0])["version"]:
        return caught
    before, after = line[start : numeral.start()], line[numeral.end() : end]
    if not (_BEFORE.fullmatch(before) and _AFTER.fullmatch(after)):
        # The group has taken a dash or a dot itself, as `(-?\d+)` does in step-1.5.
        rest = line[start : max(end, numeral.end())]
        return rest if values.figure(rest) is not None else caught
    number = numeral["number"].replace("\u2212", "-")
    return number if number.lstrip("+-").startswith("0,") else _plain(number)


def _plain(number: str) -> str:
    return re.sub("[dD]", "e", number.replace(",", ""))
