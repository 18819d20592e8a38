"""Validate the `metrics` table, whose patterns find a number in a job's output."""

import re
from typing import Annotated

from pydantic import AfterValidator

from packjob.spec.parsing.schema import named


def compiled(text: str) -> re.Pattern[str]:
    """Compile a pattern with exactly one group. A ValueError says how to correct it."""
    try:
        pattern = re.compile(text)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}.") from None
    if pattern.groups != 1:
        raise ValueError(
            f"the pattern has {pattern.groups} groups. Put ( ) around the number alone, "
            r"as in 'loss ([\d.]+)', and write any other group as (?: )."
        )
    return pattern


Pattern = Annotated[str, AfterValidator(lambda text: compiled(text).pattern)]
Metrics = Annotated[dict[str, Pattern], named(r".+", "Write one line of text.")]
