"""Text that is to stay text in a #BSUB line."""

import re

from packjob.errors import InputError

LONGEST_NAME = 200  # an array's has 255 characters, with its indexes


def word(text: str) -> str:
    """bsub is no shell: it expands nothing, and has quotes but no escapes."""
    if re.fullmatch(r"[\w./:,=@+%-]+", text, re.ASCII):
        return text
    quotes = [quote for quote in "\"'" if quote not in text]
    if not quotes or re.search(r"[\r\n\0]", text):
        raise InputError(f"a #BSUB line has no way to hold the text {text!r}. Change it.")
    return f"{quotes[0]}{text}{quotes[0]}"


def job_name(text: str) -> str:
    """As an array may be named. Brackets would make an array of any job."""
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII).lstrip("-")[:LONGEST_NAME] or "job"
