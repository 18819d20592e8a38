"""Follow a page of the manual as a reader would.

| a block | is |
|---|---|
| `console` | typed line by line, after each `$`. The other lines have to be in what is printed |
| with a comment such as `# train.py` in its first two lines | saved under that name |

A command has to succeed, unless it ends in `# fails`. One that ends in `# until Ctrl-C` is
interrupted once it has printed its lines. Numbers, hashes and blanks may differ from the page's,
and `...` stands for any text.
"""

import os
import re
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.integration.user import until

FILE_NAME = re.compile(r"(?:#!.*\n)?# ([\w~./-]*\.\w+)\n")
CONFIG = "~/.config/packjob"
# What one shell would carry from a command to the next.
SESSION = '. "$1"; eval "$2"; code=$?; { export -p; printf "cd %q" "$PWD"; } >"$1"; exit $code'
VARYING = re.compile(
    r"\d{8}-\d{6}-[\da-f]{6}"  # a run's name
    r"|(?<![a-z])(?=[a-f]*\d)[\da-f]{6,}|(?<![a-z])[a-f]{6}(?![a-z])|-?\d[\d.,e-]*"
)


@dataclass
class Reader:
    scratch: Path
    folder: Path  # in which the reader starts
    env: dict
    meanwhile: Callable = lambda command, printed: None  # is called before each Ctrl-C

    def follow(self, page):
        """Gives the number of commands that were run."""
        (self.scratch / "state").touch()
        count = 0
        for block in MarkdownIt().parse(page.read_text()):
            assert block.info not in ("sh", "bash") or FILE_NAME.match(block.content), block.content
            if block.info == "console":
                for command, shown in commands(block.content):
                    self.type(command, shown)
                    count += 1
            elif block.type == "fence" and (named := FILE_NAME.match(block.content)):
                self.save(named[1], block.content)
        return count

    def save(self, name, text):
        here = self.start("pwd", subprocess.PIPE).communicate()[0].decode().strip()
        path = Path(here, name.replace(CONFIG, self.env["PACKJOB_CONFIG"]))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def type(self, command, shown):
        with (log := self.scratch / "printed").open("wb") as output:
            process = self.start(command, output)
        try:
            if command.endswith("# until Ctrl-C"):
                until(lambda: process.poll() is not None or not lacking(shown, read(log)), 300)
                assert process.poll() is None, read(log)
                self.meanwhile(command, read(log))
                os.killpg(process.pid, signal.SIGINT)
            code = process.wait()
        finally:
            print(f"$ {command}\n{read(log)}")
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        if not command.endswith("# until Ctrl-C"):
            assert bool(code) == command.endswith("# fails"), f"{command} exited with {code}"
        assert not lacking(shown, read(log)), f"{command} did not print {lacking(shown, read(log))}"

    def start(self, command, output):
        return subprocess.Popen(
            ["bash", "-c", SESSION, "bash", self.scratch / "state", command],
            cwd=self.folder,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def commands(block):
    for typed in re.split(r"(?m)^\$ ", block)[1:]:
        command, *shown = re.split(r"(?<!\\)\n", typed)
        yield command, shown


def read(log):
    return log.read_text(errors="replace")


def lacking(shown, printed):
    """Gives the first of the page's lines that is not among the printed ones, in their order."""
    lines = map(plain, printed.splitlines())
    for line in filter(lambda line: line.strip(" ."), shown):
        pattern = ".*".join(re.escape(plain(part)) for part in line.split("..."))
        if not any(re.fullmatch(pattern, each) for each in lines):
            return repr(line)
    return None


def plain(text):
    return re.sub(r"\s", "", re.sub("#+", "#", VARYING.sub("#", text)))
