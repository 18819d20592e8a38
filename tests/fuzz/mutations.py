"""Ways to damage an input: by its bytes, by its words, and by its values if it is JSON."""

import json
import re

SYMBOLS = [*"{}[]()<>\"'`\\$#%&*!|?@:;,.=+-~^/ \t\n\r\0", "{{", "}}", "$(", "${", "$((", "\\\n"]
NUMBERS = ["0", "-1", "00", "1.", ".5", "1e999", "nan", "inf", "99999999999", "9" * 5000]
LETTERS = ["\xb2", "\u0663", "\u0130", "\xa0", "\x85", "\u2028", "\ufeff", "\U0001f600"]
ESCAPES = ['"\\ud800"', "\\ud800", "\\u0000", "\\U99999999", "%00", "..", "null", "[]", "{}", '""']
PIECES = [each.encode() for each in SYMBOLS + NUMBERS + LETTERS + ESCAPES] + [b"\xff", b"\xff\xfe"]
VALUES = [None, True, 0, -1, 7, 10**30, 10**400, 1.5, float("nan"), float("inf")]
VALUES += ["", "a", "\0", "\ud800", [], [[]], [None], {}, {"a": 1}]
MAX_BYTES = 200_000

_WORD = re.compile(rb"[A-Za-z_]+|\d+|\s+|.", re.S)


def mutated(data, others, random):
    """`others` are inputs of the same kind, from which words and lines are taken."""
    for _ in range(random.choice([1, 1, 1, 2, 2, 4])):
        ways = [_word, _word, _word, _number, _line, _line, _byte, _repetition]
        if data.lstrip().startswith((b"{", b"[")):
            ways += [_value] * 12
        if b"\0" in data:
            ways += [_byte] * 24
        data = random.choice(ways)(data, random.choice(others), random)[:MAX_BYTES]
    return data


def shrunk(data, still_fails, tries):
    """Without the pieces that the failure does not need."""
    size = len(data) // 2
    while size and tries > 0:
        start = 0
        while start < len(data) and (tries := tries - 1) > 0:
            if still_fails(less := data[:start] + data[start + size :]):
                data = less
            else:
                start += size
        size //= 2
    return data


def _word(data, other, random):
    own = _WORD.findall(data)
    new = random.choice([[], [random.choice(PIECES)], _some(_WORD.findall(other), random, 6)])
    start = random.randint(0, len(own))
    own[start : start + random.choice([0, 1, 1, 3])] = new
    return b"".join(own)


def _number(data, other, random):
    """Or else a quoted text, or what a line sets."""
    pattern = random.choice([rb"\d+", rb'".*?"', rb"(?<=[:=] ).+"])
    if not (found := list(re.finditer(pattern, data))):
        return data
    start, end = random.choice(found).span()
    return data[:start] + random.choice(NUMBERS + ESCAPES + LETTERS).encode() + data[end:]


def _line(data, other, random):
    own, start = data.splitlines(True), random.randint(0, data.count(b"\n"))
    new = _some(other.splitlines(True), random, 3) if random.random() < 0.7 else []
    own[start : start + random.choice([0, 1])] = [line.rstrip(b"\n") + b"\n" for line in new]
    return b"".join(own)


def _byte(data, other, random):
    at = random.randint(0, len(data))
    if random.random() < 0.1:
        return data[:at]
    new = random.choice([b"\0", b"\xff", b"\xff" * 4, b"-", random.randbytes(1)])
    return data[:at] + new + data[at + len(new) :]


def _repetition(data, other, random):
    """Finds deep recursion, and what takes quadratic time or worse."""
    own = _WORD.findall(data)
    start = random.randint(0, len(own))
    piece = b"".join(own[start : start + random.randint(1, 4)])
    piece = piece if random.random() < 0.7 else random.choice(PIECES)
    (times,) = random.choices([40, 1500, 50_000], [10, 4, 1])  # the longest costs a second
    own.insert(start, piece * min(times, 100_000 // (len(piece) + 1)))
    return b"".join(own)


def _value(data, other, random):
    try:
        places = list(_places(tree := json.loads(data)))
    except (ValueError, RecursionError):
        return data
    if places:
        # By key, so that a long list of packages is not nearly all that is chosen.
        kind = random.choice(sorted({name for name, _, _ in places}))
        _, parent, key = random.choice([place for place in places if place[0] == kind])
        if random.random() < 0.2:
            del parent[key]
        else:
            parent[key] = random.choice(VALUES)
    return json.dumps(tree).encode()


def _places(value, name=""):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (inner := f"{name}.{key if isinstance(key, str) else ''}"), value, key
            yield from _places(value[key], inner)


def _some(items, random, most):
    start = random.randint(0, len(items))
    return items[start : start + random.randint(1, most)]
