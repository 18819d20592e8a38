"""Read the jobs that condor_q or condor_history printed with `-json` or `-long`."""

import functools
import json
import re
from pathlib import Path

from packjob.importers import messages, variables
from packjob.importers.htcondor import long_ads, policies, quoting, translation
from packjob.importers.htcondor.description import Description, spellings
from packjob.importers.job import Job, Line, Notes, check_count
from packjob.spec.parsing.document import invalid_character

START = re.compile(r'(?m)^[ \t]*(?:\[\s*\]\s*$|(?:\[\s*)?\{\s*")')

_COMMANDS = {
    **{
        spellings(command)[-1]: command
        for command in (
            *translation.RAW,
            *("executable", "environment", "requirements", "docker_image", "container_image"),
            *("batch_name", "accounting_group", "max_retries", "max_materialize", "kill_sig"),
            *("request_cpus", "request_memory", "request_disk", "request_gpus", "require_gpus"),
            *("gpus_minimum_capability", "gpus_maximum_capability", "gpus_minimum_memory"),
            *("gpus_minimum_runtime", "allowed_execute_duration", "allowed_job_duration"),
            *("periodic_remove", "periodic_hold", "on_exit_remove", "checkpoint_exit_code"),
            *("transfer_executable", "transfer_output_remaps", "preserve_relative_paths"),
        )
    },
    "arguments": "arguments",
    "args": "arguments",
    "environment": "environment",
    "in": "input",
    "out": "output",
    "err": "error",
    "userlog": "log",
    "jobnotification": "notification",
    "jobprio": "priority",
    "transferinput": "transfer_input_files",
    "transferoutput": "transfer_output_files",
    "transfercheckpoint": "transfer_checkpoint_files",
}
# As `command=value`: the defaults that condor_submit adds.
_DEFAULTS = re.compile(
    r"(?i)(periodic_\w+|on_exit_hold|nice_user|want_\w+)=false|(rank|priority)=0(\.0)?|\w+=$"
    r"|on_exit_remove=(true|NumJobCompletions > JobMaxRetries .*)|kill_sig=SIGTERM|request_gpus=0"
    r"|(output|error)=/dev/null|notification=0"
    r"|job_lease_duration=.*|request_disk=DiskUsage|request_memory=.*\bImageSize\b.*"
)
_ADDED_TEST = re.compile(
    r'(?i)TARGET\.(Arch|OpSys) == "\w+"|TARGET\.\w+ >= Request\w+|countMatches\(MY\.RequireGPUs.*'
    r"|.*TARGET\.FileSystemDomain == MY\.FileSystemDomain.*|.*TARGET\.HasFileTransfer.*"
    r"|TARGET\.Has(Docker\w*|Container|SIF|SandboxImage|SelfCheckpointTransfers|JobDeferral)"
    r"|versioncmp\(.*CondorVersion.*|.* [<>]= GPUsM(in|ax)\w+"
)


def read(file: str, source: str, notes: Notes) -> list[Job]:
    ads = (long_ads.ads if long_ads.SIGNATURE.match(source) else _ads)(file, source, notes)
    if not all(isinstance(ad, dict) and "cmd" in map(str.lower, ad) for ad in ads):
        raise Line(file, 0, "").error(
            "it is not a job ad. Save the output of `condor_q -json JOB`."
        )
    check_count(len(ads), Line(file, 0, ""))
    jobs = []
    for ad in ads:
        job = Description(_definitions(file, ad, notes), lambda value, _: value, notes)
        jobs.append(Job(translation.keys(job), {"process": str(ad.get("ProcId", 0))}))
        for name in job.definitions.keys() - job.taken:
            notes.add(job.definitions[name][1], messages.UNKNOWN)
    return jobs


def _ads(file: str, source: str, notes: Notes) -> list[dict[str, object]]:
    """Parse all JSON lists in the text. Each schedd prints one, and a paste may add other text."""
    ads, position = [], 0
    while True:
        start = START.search(source, position)
        before = source[position : start.start() if start else None]
        for number, text in enumerate(before.split("\n"), source.count("\n", 0, position) + 1):
            if text.strip(" \t,]"):
                notes.add(Line(file, number, text.strip()), messages.NOT_IN_FILE)
        if not start:
            break
        try:
            value, position = json.JSONDecoder().raw_decode(
                source, start.end() - len(start[0].lstrip())
            )
        except (ValueError, RecursionError) as error:
            raise Line(file, getattr(error, "lineno", 0), "").error(
                "not valid JSON. Save the whole output of `condor_q -json JOB`."
            ) from None
        ads += value if isinstance(value, list) else [value]
    return ads


def _definitions(file: str, ad: dict[str, object], notes: Notes) -> dict[str, tuple[str, Line]]:
    """Return the submit commands that would have produced the ad."""
    found, folder = {}, f"{ad.get('Iwd')}/"
    derived = {"AccountingGroup"} if "AcctGroup" in ad else set()
    derived |= {"AcctGroupUser"} if ad.get("AcctGroupUser") == ad.get("Owner") else set()
    for name, value in ad.items():
        if name in derived:
            continue
        command, expression = _COMMANDS.get(name.lower()), _expression(value)
        text = value if isinstance(value, str) and expression.startswith('"') else expression
        line = Line(file, 0, name)
        if cause := invalid_character(name + expression):
            raise line.error(f"{name}: {cause}. Remove the escape.")
        if not command:
            if value is not None and not _automatic_attributes().fullmatch(name):
                found[f"+{name.lower()}"] = (expression, line)
        elif not _DEFAULTS.fullmatch(f"{command}={text}"):
            found[command] = (_as_written(name.lower(), text, folder, line, notes), line)
    return found


def _as_written(attribute: str, text: str, folder: str, line: Line, notes: Notes) -> str:
    if attribute in ("requirements", "requiregpus"):
        tests = [test for test in policies.terms(text, "&&") if not _ADDED_TEST.fullmatch(test)]
        return policies.joined(tests, "&&")
    if attribute in ("cmd", "transferinput", "in"):
        return re.sub(rf"(^|(?<=,))\s*{re.escape(folder)}", "", text)
    if attribute == "jobnotification":
        return {"1": "Always", "2": "Complete", "3": "Error"}.get(text, text)
    if attribute == "args":
        return text.replace('"', '\\"')
    if attribute == "environment":
        try:
            pairs = dict(word.partition("=")[::2] for word in quoting.words(text))
        except ValueError as error:
            raise line.error(f"{line.text}: {error}") from None
        kept = variables.without_login(pairs, line, notes)
        text = " ".join("'" + f"{n}={value}".replace("'", "''") + "'" for n, value in kept.items())
    if attribute in ("arguments", "environment"):
        return '"' + text.replace('"', '""') + '"'
    return text


def _expression(value: object) -> str:
    if isinstance(value, str):
        found = re.fullmatch(r"/Expr\((.+)\)/", value, re.S)
        return found[1] if found else '"' + value.replace('"', '\\"') + '"'
    if isinstance(value, list):
        return "{" + ", ".join(map(_expression, value)) + "}"
    if isinstance(value, dict):
        return "[" + "; ".join(f"{key} = {_expression(v)}" for key, v in value.items()) + "]"
    return "" if value is None else json.dumps(value)


@functools.cache
def _automatic_attributes() -> re.Pattern[str]:
    lines = Path(__file__).with_name("automatic_attributes.txt").read_text().splitlines()
    return re.compile("|".join(line for line in lines if line and line[0] != "#"), re.I)
