"""A job that takes its orders from a mount, and notes there each thing that it has written."""

import sys
import time
from pathlib import Path

CONTROL = Path("/control")
PLACES = ("{}.pt", "deep/er/{}", "../results/{}", "~/trials/{}", "ckpt/{}", "same.log")


def note(name, text):
    (draft := CONTROL / ".draft").write_text(text)
    draft.rename(CONTROL / name)


def write(token):
    for number, place in enumerate(PLACES):
        (path := Path(place.format(token)).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(f"<{token} {number}>")


saved = sorted(path.name for path in Path("ckpt").glob("*"))
note("started", " ".join([Path("data/in").read_text(), *saved]))
while True:
    if (order := CONTROL / "order").exists():
        verb, _, word = order.read_text().partition(" ")
        if verb == "write":
            write(word)
        order.unlink()
        if verb == "exit":
            sys.exit(int(word))
    time.sleep(0.02)
