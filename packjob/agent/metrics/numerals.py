"""Recognise numbers in a line, and read the whole number that a pattern's group has touched."""

from __future__ import annotations

import math
import re

# After a word, a digit or a bracket a dash is a hyphen, as in step-100 and 3-4.
SIGN = r"(?<![\w)\]%.+-])[-+\u2212]"
NOT_FINITE = r"(?<!\w)(?i:nan|inf(?:inity)?)"
WORD_END = r"(?!\w|-[A-Za-z])"
WRAPPER = r"\b(?:(?:tf\.)?[Tt]ensor|[Aa]rray|(?:np|numpy)\.(?:float|u?int)\d+)\("
WRAPPER_END = r"(?:,\s\w+=(?:[^()]|\(\))*\))"  # as in tensor(0.5, device='cuda:0')
THOUSANDS = r"(?<![\d,(\[{])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)(?:\.\d+(?!\d)(?!,\d))?(?!\.\d)"
DECIMAL = r"(?:\d+(?!\d)(?:\.\d+(?!\d)|\.(?=[eE][-+]\d))?|(?<![\w.])\.\d+(?!\d))"
# An exponent without a sign must end the word, or it could be a part of a hash.
EXPONENT = r"(?:[eEdD][-+]\d+(?!\d)|[eE]\d+(?!\d)(?![A-Za-z]))"
_VERSION = r"\d+(?!\d)(?:\.\d+(?!\d)){2,}"
_DECIMAL_COMMA = r"(?<![\d,(\[{])0,\d+(?!\d)(?![.,]\d)"

_BEFORE = re.compile(r"""[\s"'=:]*(?:[\w.]*\()?\[*""")
_AFTER = re.compile(rf"""(?:\]*{WRAPPER_END})?[\s"')\]}},;.%]*""")
_NUMBER = re.compile(
    r"[+-]?(?:(\d{1,18})|(?:\d+(?!\d)\.?\d*(?!\d)|\.\d+(?!\d))(?:[eE][+-]?\d+(?!\d))?)", re.ASCII
)
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.I | re.ASCII)


def _numeral(*with_commas: str) -> re.Pattern[str]:
    forms = "|".join([*with_commas, DECIMAL + f"{EXPONENT}?", NOT_FINITE + WORD_END])
    return re.compile(
        rf"(?P<version>{_VERSION})|(?P<wrapper>{WRAPPER})?(?P<number>(?:{SIGN})?(?:{forms}))"
        rf"(?(wrapper){WRAPPER_END}?)"
    )


_NUMERAL, _NUMERAL_WITHOUT_COMMAS = _numeral(THOUSANDS, _DECIMAL_COMMA), _numeral()


def parse_number(text: str) -> float | None:
    """Return a finite decimal number, or None. An integer stays an int."""
    if not (found := _NUMBER.fullmatch(text.strip())):
        return None
    value = int(found[0]) if found[1] else float(found[0])
    return value if math.isfinite(value) else None


def parse_metric(text: str) -> float | None:
    """Return a number, nan, inf or -inf, or None if the text is none of these."""
    return float(text) if _NOT_FINITE.fullmatch(text.strip()) else parse_number(text)


def has_comma(pattern: str) -> bool:
    """Return whether a pattern has a comma outside its quantifiers."""
    return "," in re.sub(r"\{\d*,\d*\}", "", pattern)


def whole_number(match: re.Match[str], pattern: str) -> str:
    """Return the number that the group has touched, or else the group's own text.

    `pattern` is the pattern as the user wrote it.
    """
    line, caught, (start, end) = match.string, match[1], match.span(1)
    if not caught.strip("."):  # a greedy pattern has left only the sentence's full stop
        start -= 1
    has_columns = has_comma(pattern) and "," not in caught
    numerals = (_NUMERAL_WITHOUT_COMMAS if has_columns else _NUMERAL).finditer(line)
    touched = [each for each in numerals if each.start() < end and start < each.end()]
    if len(touched) != 1 or (numeral := touched[0])["version"]:
        return caught
    before, after = line[start : numeral.start()], line[numeral.end() : end]
    if not (_BEFORE.fullmatch(before) and _AFTER.fullmatch(after)):
        # The group has taken a dash or a dot itself, as `(-?\d+)` does in step-1.5.
        rest = line[start : max(end, numeral.end())]
        return rest if parse_metric(rest) is not None else caught
    number = numeral["number"].replace("\u2212", "-")
    if number.lstrip("+-").startswith("0,"):  # a decimal comma, which is not read
        return number
    return re.sub("[dD]", "e", number.replace(",", ""))
