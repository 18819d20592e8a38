"""Quote text for a #BSUB line."""

import re

from packjob.errors import InputError

LONGEST_NAME = 200  # an array's name may have 255 characters, including its indexes


def word(text: str) -> str:
    """Quote one argument. bsub expands nothing, and has quotes but no escapes."""
    if re.fullmatch(r"[\w./:,=@+%-]+", text, re.ASCII):
        return text
    quotes = [quote for quote in "\"'" if quote not in text]
    if not quotes or re.search(r"[\r\n\0]", text):
        raise InputError(f"a #BSUB line cannot hold the text {text!r}. Change it.")
    return f"{quotes[0]}{text}{quotes[0]}"


def job_name(text: str) -> str:
    """Return a name that is also valid for an array. Brackets would turn a job into an array."""
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII).lstrip("-")[:LONGEST_NAME] or "job"
