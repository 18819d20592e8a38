"""Run by the image's own Python: tries each import statement of a JSON list on stdin.

It writes a line of JSON for each to a copy of stdout. What the packages print goes to stderr.
"""

import json
import os
import sys


def first_missing(error: BaseException) -> str:
    """Return the module that was not found. Packages often raise an error of their own for it."""
    cause = error.__cause__ or error.__context__
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name
    return first_missing(cause) if cause else ""


def main() -> None:
    statements = json.load(sys.stdin)
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for statement in statements:
        outcome = ["", ""]
        try:
            exec(statement, {})
        except BaseException as error:
            outcome = [f"{type(error).__name__}: {error}", first_missing(error)]
        print(json.dumps(outcome), file=results, flush=True)
    os._exit(0)  # a package's threads may never end


if __name__ == "__main__":
    main()
