r"""Widen a metric's pattern, so that it matches its line whatever form the numbers have.

`loss ([\d.]+) acc` does not match `loss 3.2e-05 acc` or `loss nan acc`. If such a line were
skipped, an earlier line's value would be shown as the last.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from . import numerals
from .numerals import DECIMAL, EXPONENT, NOT_FINITE, SIGN, WORD_END, WRAPPER

# These match the text of a pattern. _NUMBER matches `\d+`, `[\d.]+`, `\d+\.\d{4}` and the like.
_QUANTIFIER = r"(?:[*+?]|\{\d*,?\d*\})[?+]?"
_DIGITS = rf"(?:\\d|\[(?=[^\]]*(?:\\d|-9))(?:\\[d.+-]|[-+\d.,eE])+\])(?:{_QUANTIFIER})?"
_SEPARATOR = r"(?:\\\.|\[\.\]|\.|[eE](?:\[[-+\\]+\]|-|\\\+))\??"
_NUMBER = rf"(?:\d\\\.)?{_DIGITS}(?:(?:{_SEPARATOR})?{_DIGITS})*"
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER})|(?P<group>\((?:\?P<\w+>|(?!\?)))|(?P<look>\(\?<?[=!])|(?P<open>\()"
    r"|(?P<close>\))|(?:\\(?:[xuU][0-9a-fA-F]+|N\{.*?\}|.)|\[\^?\]?(?:\\.|[^\]])*\]"
    rf"|(?P<literal>[A-Za-z_%/:=!;<>@ ](?![*+?{{]))|.)(?:{_QUANTIFIER})?",
    re.S,
)
# The text before a group fixes its place if no wildcard follows the last letter, or the ^.
_FIXES_PLACE = re.compile(r"(?:(?<!\[)\^|(?<!\\)[A-Za-z])(?:(?!(?<!\\)\.[*+{]|\\D|\[\^).)*$")

_PADDING = r"\s{0,32}"  # as `%8.4f` prints before nan. Without a limit, a blank line is slow.
_LEAD = rf"(?:{WRAPPER})?(?:{SIGN}(?=[\d.]|(?i:nan|inf)))?"


@dataclass(frozen=True)
class WidePattern:
    strict: re.Pattern[str]  # also takes a sign, nan, inf, 1e-05 and the start of tensor(...)
    loose: re.Pattern[str]  # takes any number wherever the pattern has one
    literal: str  # text that every matching line contains, for a quick first test

    def matches(self, line: str) -> list[re.Match[str]]:
        """Return the matches in a line. Loose ones count only after the last strict one."""
        if self.literal not in line or not self.loose.search(line):
            return []
        found = list(self.strict.finditer(line))
        return [*found, *self.loose.finditer(line, found[-1].end() if found else 0)]


@lru_cache(maxsize=None)
def widen(pattern: re.Pattern[str]) -> WidePattern:
    """Return the wider forms of a pattern that has one group."""
    try:
        strict, loose = (re.compile(_rewrite(pattern.pattern, each)) for each in (False, True))
    except (re.error, IndexError, RecursionError):  # as with a group in a lookbehind
        return WidePattern(pattern, pattern, "")
    if {strict.groups, loose.groups} != {1}:
        return WidePattern(pattern, pattern, "")
    return WidePattern(strict, loose, _required_literal(pattern))


def _rewrite(text: str, is_loose: bool) -> str:
    # A unit may follow a number, as in nanms.
    end = "" if re.search(r"\)[A-Za-z]", text) else WORD_END
    not_finite = rf"{_PADDING}[-+]?{NOT_FINITE}{end}"
    finite = f"{DECIMAL}{EXPONENT}?"
    if not numerals.has_comma(text):
        finite = f"(?:{numerals.THOUSANDS}|{finite})"
    signed = rf"(?:{SIGN})?(?<![\d.])(?:{finite}|{NOT_FINITE})"
    wrapped = rf"{WRAPPER}\[*{signed}\.?\]*(?:\)|{numerals.WRAPPER_END})"
    any_number = rf"(?:{wrapped}|{_PADDING}{signed})(?!\.?\d)"

    parts: list[str] = []
    opened: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text):
        part = token[0]
        if token["group"] or token["look"] or token["open"]:
            opened.append(token)
            if token["group"]:
                part = rf"{_LEAD}{part}{not_finite}|(?<![\w.])\d+[eE][-+]\d+|"
        elif token["close"] and (start := opened.pop())["group"] and is_loose:
            if _FIXES_PLACE.search(text[: start.start()]):
                part = f"|{any_number})"
            else:  # any number would also match in lines that the pattern is not meant for
                own = text[start.end() : token.start()]
                part = rf"|{wrapped}|(?={own}|{DECIMAL}{EXPONENT}){signed})"
        elif token["number"] and not any(each["group"] or each["look"] for each in opened):
            others = f"{not_finite}|{any_number}" if is_loose else not_finite
            part = f"(?:{part}{EXPONENT}?|{others})"
        parts.append(part)
    return "".join(parts)


def _required_literal(pattern: re.Pattern[str]) -> str:
    """Return the longest run of plain characters outside all brackets."""
    depth, runs = 0, [""]
    for token in _TOKEN.finditer(pattern.pattern):
        if pattern.flags & (re.I | re.X) or (token[0] == "|" and not depth):
            return ""
        depth += bool(token["group"] or token["look"] or token["open"]) - bool(token["close"])
        if token["literal"] and not depth:
            runs[-1] += token[0]
        else:
            runs.append("")
    return max(runs, key=len)
