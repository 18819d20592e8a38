import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from packjob.agent.gpus import Fit
from packjob.agent.roles import placeholders
from packjob.errors import InputError
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.planning.fitting import resized
from packjob.spec.resources import Request
from packjob.spec.site import Site

SEARCH = """
    vars: {workers: 8}
    resources: {cpus: 2, memory: 1G, time: 1h}
    htcondor: {attributes: {Cores: "{{cpus}}"}}
    roles:
      server:
        replicas: "{{workers}}"
        command: server.py --id {{task}} --port={{ port }}
        env: {ME: "{{task}} of {{workers}}", MODE: quiet}
      client:
        main: true
        command: [client.py, "{{addresses.server}}"]
        resources: {cpus: 4, gpus: 1}
"""
ON_THE_NODE = {"task": "3", "port": "4000", "addresses.a": "n1:4000,n2:4001"}
VALUES = st.lists(st.sampled_from(["{{", "}}", "{", "port", "{{port}}", " ", "'", "$"])).map(
    "".join
)


def test_main_roles_come_first_and_a_nodes_values_stay_open(make):
    (unit,) = make(SEARCH).units
    client, server = unit.roles
    assert (client.name, client.is_main, client.replicas) == ("client", True, 1)
    assert (server.name, server.is_main, server.replicas) == ("server", False, 8)
    assert unit.command == client.command == ["python", "client.py", "{{addresses.server}}"]
    assert server.command == ["python", "server.py", "--id", "{{task}}", "--port={{port}}"]
    assert server.env == {"ME": "{{task}} of 8", "MODE": "quiet"}


def test_with_no_main_role_all_are_main(make):
    roles = make("roles: {b: {command: x}, a: {command: y}}").units[0].roles
    assert [(role.name, role.is_main) for role in roles] == [("b", True), ("a", True)]


def test_a_role_beats_the_row_and_flags_beat_the_role(make):
    text = SEARCH + "    sweep: [{workers: [1, 2], resources: {cpus: 3, memory: 2G}}]"
    unit = make(text, gpus="2", env=["MODE=loud"]).units[1]
    assert [
        (r.replicas, r.resources.cpus, r.resources.memory_mib, r.resources.gpus, r.resources.time_s)
        for r in unit.roles
    ] == [(1, 4, 2048, 2, 3600), (2, 3, 2048, 2, 3600)]
    assert [role.options["htcondor"].attributes for role in unit.roles] == [
        {"Cores": "4"},
        {"Cores": "3"},
    ]
    assert (unit.env | unit.roles[1].env)["MODE"] == "loud"


def test_a_typed_command_runs_as_a_plain_job(make):
    (unit,) = make(SEARCH, "sh", retries="1", var=["workers=2"]).units
    assert (unit.command, unit.roles, unit.resources.cpus) == (["sh"], [], 2)


def test_roles_are_resized_and_fitted_with_their_unit(make):
    planned, fit = make(SEARCH), Fit("12.4", 525, 550, "5.0", None)
    (unit,) = plan.with_gpu_fit(planned, Site(), "linux/amd64", [fit]).units
    assert [role.gpu_fit for role in unit.roles] == [fit, None]
    larger = resized(unit, Flags.parse({"cpus": "6"}))
    assert [
        (r.resources.gpus, r.options["htcondor"].attributes["Cores"]) for r in larger.roles
    ] == [
        (1, "6"),
        (0, "6"),
    ]
    with pytest.raises(InputError, match="--nodes: with roles, each replica is one task"):
        resized(unit, Request(nodes="2"))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(VALUES, st.sampled_from(["true", "false"]))
def test_a_users_value_stays_text_beside_a_nodes(make, value, shell):
    text = f"""
        shell: {shell}
        roles:
          a:
            command: printf '%s|' {{{{x}}}}{{{{x}}}} '{{{{x}}}}{{{{port}}}}' {{{{addresses.a}}}}
    """
    (role,) = make(text, var=[f"x={value}"]).units[0].roles
    env = {name: placeholders.filled(text, ON_THE_NODE) for name, text in role.env.items()}
    words = [placeholders.filled(word, ON_THE_NODE) for word in role.command]
    told = subprocess.check_output(words, env=os.environ | env, text=True)
    assert told == f"{value}{value}|{value}4000|n1:4000,n2:4001|"


def test_a_nodes_value_reaches_a_shell_in_a_variable(make):
    (role,) = make("roles: {a: {shell: true, command: 'serve {{port}} &'}}").units[0].roles
    assert role.command == ["bash", "-eo", "pipefail", "-c", 'serve "${PACKJOB_VALUE_1}" &']
    assert role.env == {"PACKJOB_VALUE_1": "{{port}}"}


def test_outside_roles_a_variable_may_be_called_task(make):
    planned = make("sweep: {task: [qa]}\nenv: {T: '{{task}}'}\nroles: {a: {command: x}}")
    assert planned.units[0].env == {"T": "qa"}


def role(*lines):
    return "roles:\n  server:\n    " + "\n    ".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (role("command: a") + "command: b", "", "yaml:4: command: each role has a command"),
        (role("command: a") + "sweep: [command: b]", "", "yaml:4: sweep.command: each role"),
        (role("replicas: 2"), "", "yaml:2: roles.server: it has nothing to run"),
        (role("command: a", "replica: 2"), "", 'Did you mean "replicas"?'),
        (role("command: a", "gpus: 1"), "", 'It belongs under "resources:"'),
        (role("command: a", "replicas: 0"), "", "yaml:4: roles.server.replicas: 0 is too low"),
        (role("command: a", "replicas: 1001"), "", "1,001 replicas exceed the limit of 1,000"),
        (role("command: a", "resources: {time: 1h}"), "", "resources.time: all roles share it"),
        (role("command: a", "resources: {nodes: 1}"), "", "set a role's `replicas`"),
        (role("command: a") + "resources: {nodes: 2}", "", "yaml:4: resources.nodes: with roles"),
        (role("command: a"), "--tasks-per-node=2", "--tasks-per-node: with roles"),
        (role("command: a") + "checkpoint: c", "", "yaml:4: checkpoint: a scheduler cannot"),
        (role("command: a"), "--retries=1", "`packjob retry` to restart the whole group"),
        (role("command: a {{port + 1}}"), "", "Write {{port}} alone in its braces"),
        (role("command: a {{addresses}}"), "", "Write {{addresses.ROLE}} alone"),
        (role("command: a {{addresses.sever}}"), "", 'role "sever". Did you mean "server"?'),
        (role("command: a {{port}}") + "vars: {port: 1}", "", '"port" is both your variable'),
        (role("command: a") + "env: {P: '{{port}}'}", "", "only in a role's own `command`"),
        ("roles: {my-role: {command: a}}", "", '"my-role" is not a valid name'),
        ("roles: {a: {command: a}, A: {command: a}}", "", "only in case"),
        ("roles: {a: python a.py}", "", "roles.a: expected a table"),
    ],
)
def test_wrong_roles_get_one_message(write, packjob, text, flags, message):
    write({"packjob.yaml": text})
    outcome = packjob("plan", *flags.split())
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert message in outcome.stderr
