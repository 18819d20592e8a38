"""The generated pages, by path."""

from pathlib import Path

from docs.generate import commands, keys, python_api

REFERENCE = Path(__file__).parents[1] / "reference"
NOTICE = "<!-- `python -m docs.generate` writes this page from the code. -->"


def generated() -> dict[Path, str]:
    blocks = {
        "commands.md": commands.page(),
        "packjob-yaml.md": keys.project_page(),
        "site-file.md": keys.site_page(),
        "python-api.md": python_api.page(),
    }
    return {REFERENCE / name: "\n\n".join([NOTICE, *each]) + "\n" for name, each in blocks.items()}
