"""Find the lines, comments and quotes in a command's text."""

import re
from collections.abc import Iterator

from packjob.spec.parsing.schema import split

# Replaces each expression while a command is split. A user's text never holds a NUL.
HOLE = "\0"
# Commands that run the rest of their words as a command.
WRAPPERS = ("time", "exec", "nice", "nohup")
EACH_TASK = "each_task"  # a function of each_task.sh
# A continuation, a comment, a word, or any other character.
_TOKEN = re.compile(r"""\\\n|#[^\n]*|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s\\'"])+|.""", re.S)


def uncommented(text: str) -> str:
    return "".join(token for token in _TOKEN.findall(text) if not token.startswith("#"))


def lines(masked: str) -> Iterator[tuple[list[str], str]]:
    """Yield each line's words and its comment. In a text without a line break, # is no comment."""
    line, comment = "", ""
    for token in [*(_TOKEN.findall(masked) if "\n" in masked else [f" {masked}"]), "\n"]:
        if token == "\n":
            yield split(line), comment
            line, comment = "", ""
        elif token.startswith("#"):
            comment = token
        else:
            line += token


def check_program(word: str) -> None:
    """Refuse a line that starts with an argument or an assignment."""
    if word.startswith("+") or ("=" in word and not word.startswith("-")):
        raise ValueError(
            f'a line starts with "{word.replace(HOLE, "...")}", which is not a program. For an '
            "argument, end the line before it with a backslash; for a variable, use `env`."
        )


def check_spaces(masked: str) -> None:
    """Refuse a no-break space outside quotes, comments and here-documents. It joins two words."""
    if "\xa0" in _TOKEN.findall(masked.partition("<<")[0]):
        raise ValueError(
            "it has a no-break space, as text from a web page often does. "
            "Retype its spaces, or put the word that needs one in quotes."
        )


def open_quotes(masked: str) -> Iterator[str]:
    """Yield the quote that is open at each expression, or an empty string if none is."""
    quote, is_comment = "", False
    for found in re.finditer(r"\\[^\0]|.", masked, re.S):
        if (piece := found[0]) == HOLE:
            yield quote
        elif is_comment:
            is_comment = not piece.endswith("\n")
        elif piece == "#" and not quote:
            is_comment = not masked[found.start() - 1 : found.start()].strip()
        elif quote == "'" and piece == "\\'":  # where a backslash escapes nothing
            quote = ""
        elif piece in ("'", '"') and quote in ("", piece):
            quote = "" if quote else piece
