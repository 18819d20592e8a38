"""Split ClassAd expressions into terms, and find time limits among them."""

import re
from itertools import pairwise

from packjob.importers import arithmetic

MAX_BRACKETS = 20  # the most pairs to strip, since each costs a scan of the whole text

_NOW = r"(?:time|currenttime|servertime)"
_START = r"(?:jobcurrentstart(?:executing)?date|jobstartdate|shadowbday|(enteredcurrentstatus))"
_ELAPSED = re.compile(rf"(?:remotewallclocktime\+)?{_NOW}-{_START}|remotewallclocktime")
_RUNNING = re.compile(r"jobstatus(==|=\?=|is)(2|running)|(2|running)==jobstatus")


def terms(expression: str, operator: str) -> list[str]:
    """Split an expression at the top-level `&&` or `||`, and strip each term's outer brackets."""
    expression = bare(expression)
    outline = _outline(expression)
    if "?" in outline.replace("=?=", "") or (operator == "&&" and "||" in outline):
        return [expression]  # the top-level operator has lower precedence
    cuts = [
        -2,
        *(found.start() for found in re.finditer(re.escape(operator), outline)),
        len(outline),
    ]
    parts = (expression[start + 2 : end] for start, end in pairwise(cuts))
    return [bare(part) for part in parts if part.strip()]


def joined(parts: list[str], operator: str) -> str:
    return f" {operator} ".join(f"({part})" if parts[1:] else part for part in parts)


def bare(expression: str) -> str:
    expression = expression.strip()
    for _ in range(MAX_BRACKETS):
        if not re.fullmatch(r"\( *\)", _outline(expression)):
            break
        expression = expression[1:-1].strip()
    return expression


def time_limit(policy: str, names: arithmetic.Names) -> tuple[int | None, str]:
    """Return the seconds after which the policy stops a running job, and the rest of the policy."""
    limits = {term: _limit(term, names) for term in terms(policy, "||")}
    rest = [term for term, limit in limits.items() if not limit]
    return min(filter(None, limits.values()), default=None), joined(rest, "||")


def _limit(term: str, names: arithmetic.Names) -> int | None:
    tests = terms(term, "&&")
    others = [test for test in tests if not _RUNNING.fullmatch(_normalized(test))]
    if len(others) != 1 or not (sign := re.search(r"[<>]=?", _outline(others[0]))):
        return None
    sides = others[0][: sign.start()], others[0][sign.end() :]
    span, limit = sides if ">" in sign[0] else reversed(sides)
    elapsed = _ELAPSED.fullmatch(_normalized(span))
    if not elapsed or (elapsed[1] and len(tests) == 1):  # that would also count time in the queue
        return None
    return max(int(arithmetic.evaluate(limit, names) or 0), 0)


def _normalized(text: str) -> str:
    return re.sub(r"[\s()]|my\.", "", text.lower())


def _outline(expression: str) -> str:
    """Mask the contents of brackets with spaces and strings with _, keeping the text's length."""
    depth, kept = 0, []
    for piece in re.findall(r'"(?:\\.|[^"\\])*"|.', expression, re.S):
        depth -= piece == ")"
        filler = " " if depth > 0 else "_"
        kept.append(piece if depth == 0 and len(piece) == 1 else filler * len(piece))
        depth += piece == "("
    return "".join(kept)
