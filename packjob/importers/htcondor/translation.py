"""Convert one job's submit commands to packjob.yaml keys."""

import re

from packjob.importers import messages
from packjob.importers.htcondor import program, quoting, requests
from packjob.importers.htcondor.description import Description
from packjob.importers.job import Keys

_PLAIN = {
    "batch_name": "name",
    "accounting_group": "account",
    "priority": "priority",
    "max_retries": "retries",
    "max_materialize": "at_once",
}
# These commands are copied unchanged, since they mean the same in packjob's submit file.
RAW = (
    *("rank", "concurrency_limits", "concurrency_limits_expr", "nice_user"),
    *("accounting_group_user", "notification", "notify_user", "email_attributes"),
    *("periodic_release", "periodic_hold_reason", "periodic_hold_subcode", "periodic_vacate"),
    *("on_exit_hold", "on_exit_hold_reason", "on_exit_hold_subcode"),
    *("max_job_retirement_time", "job_lease_duration", "want_graceful_removal"),
    *("deferral_time", "deferral_window", "deferral_prep_time"),
    *("docker_network_type", "docker_pull_policy", "want_io_proxy"),
    *("use_x509userproxy", "x509userproxy", "use_oauth_services", "use_scitokens"),
    *("job_machine_attrs", "max_transfer_input_mb", "max_transfer_output_mb"),
)
_TRANSFERS = "Left out: packjob moves the job's files itself."
_RESTARTS = "Left out: packjob restarts a job only for `retries` and `checkpoint`."
_MESSAGES = {
    **dict.fromkeys(["output", "error", "log", "stream_output", "stream_error"], messages.LOGS),
    **dict.fromkeys(["should_transfer_files", "when_to_transfer_output"], _TRANSFERS),
    **dict.fromkeys(["transfer_output_remaps", "output_destination"], _TRANSFERS),
    **dict.fromkeys(["on_exit_remove", "retry_until", "success_exit_code"], _RESTARTS),
    "kill_sig": "Left out: a job is always asked to stop with SIGTERM.",
    "machine_count": "Left out: on HTCondor, parts that run together are `roles`.",
}
_LITERAL = re.compile(r"(?i)-?(0|[1-9]\d{0,17})(\.\d+)?|true|false", re.ASCII)


def keys(job: Description) -> Keys:
    found = program.keys(job) | requests.keys(job)
    for command, key in _PLAIN.items():
        if value := job.take(command).strip('"'):
            found[key,] = value
    if requirements := job.take("requirements"):
        found["htcondor", "requirements"] = requirements
    if job.take("universe").lower() not in ("", "vanilla", "docker", "container"):
        job.note("universe", "Left out: packjob's runtime decides on the universe.")
    for command, message in _MESSAGES.items():
        job.note(command, message)
    custom = [name for name in job.definitions if re.fullmatch(r"request_(?!gpu$|cpu$)\w+", name)]
    for command in (*RAW, *(name for name in custom if name not in job.taken)):
        if value := job.take(command):
            found["htcondor", "submit", command] = value
    return found | _attributes(job)


def _attributes(job: Description) -> Keys:
    """Put constant attributes under `attributes`, and other expressions under `submit`."""
    found: Keys = {}
    for lower in [name for name in job.definitions if name[0] == "+" and name not in job.taken]:
        written = re.search(re.escape(lower[1:]), job.line(lower).text, re.I)
        name, value = written[0] if written else lower[1:], job.take(lower)
        text = quoting.string(value)
        if _LITERAL.fullmatch(value):
            found["htcondor", "attributes", name] = value.lower()
        elif text and re.fullmatch(r"[^\W\d](.*\S)?", text) and not _is_misread(text):
            found["htcondor", "attributes", name] = text
        elif value:
            found["htcondor", "submit", f"+{name}"] = value
        if lower == "+singularityimage":
            job.note(lower, "Kept, so the site starts packjob's job within that image.")
    return found


def _is_misread(text: str) -> bool:
    return text.lower() in ("true", "false") or "{{" in text or "$$" in text
