"""Quote text for an #SBATCH line."""

import re

from packjob.errors import InputError


def word(text: str) -> str:
    """Quote one argument. sbatch expands nothing, and a backslash escapes inside any quotes."""
    if re.search(r"[\r\n\0]", text):
        raise InputError(f"an #SBATCH line cannot hold the text {text!r}. Change it.")
    name, equals, value = text.partition("=") if re.match(r"--[\w-]+=", text) else ("", "", text)
    if re.fullmatch(r"[\w./:,=@+%-]+", value, re.ASCII):
        return text
    return name + equals + '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
