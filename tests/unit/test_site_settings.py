"""A site's time limits, and a project's settings for each site."""

import json
from dataclasses import replace

import pytest

from packjob.errors import InputError
from packjob.records import parse
from packjob.runs import schema, serialization
from packjob.spec import plan as plans
from packjob.spec.planning import fitting
from packjob.spec.resources import Request
from packjob.spec.site import Site, path_of

PROJECT = """
resources: {gpus: 1, memory: 8G}
mounts: ["/common", "/default:/data:ro"]
env: {WHERE: anywhere, KEPT: yes}
slurm: {qos: normal, constraint: fast}
sites:
  lab:
    mounts: ["/lab/imagenet:/data:ro"]
    resources: {memory: 32G, queue: gpu}
    env: {WHERE: lab, ONLY: here}
    account: vision
    slurm: {qos: high}
  other: {resources: {gpus: 2}}
  local: {resources: {gpus: 0}}
"""


@pytest.fixture(autouse=True)
def _sites(site):
    site("")
    path_of("other").write_text("queue: batch")


def facts(plan):
    (unit,) = plan.units
    asked, slurm = unit.resources, unit.options["slurm"]
    return [
        *(asked.gpus, asked.memory_mib >> 10, asked.queue, unit.env, plan.account),
        *([mount.source for mount in plan.mounts], slurm.qos, slurm.constraint),
    ]


def stored(plan):
    return serialization.to_plan(parse(json.loads(serialization.dumps(plan)), schema.Plan, "plan"))


def test_a_sites_entry_replaces_only_what_it_names(make):
    assert facts(make(PROJECT, site="lab")) == [
        *(1, 32, "gpu", {"WHERE": "lab", "KEPT": "yes", "ONLY": "here"}, "vision"),
        *(["/common", "/lab/imagenet"], "high", "fast"),
    ]
    assert make(PROJECT).units[0].resources.gpus == 0


def test_flags_override_it(make):
    made = make(PROJECT, site="lab", memory="1G", account="mine", env=["WHERE=flag"])
    for plan in (made, plans.for_site(stored(made), Site.load("lab"))):
        found = facts(plan)
        assert (found[1], found[3]["WHERE"], found[4]) == (1, "flag", "mine")


@pytest.mark.parametrize(("first", "second"), [("lab", "other"), ("other", "lab"), ("lab", None)])
def test_a_stored_plan_moves_to_another_site_as_if_it_were_made_for_it(make, first, second):
    moved = plans.for_site(stored(make(PROJECT, site=first)), Site.load(second))
    assert facts(moved) == facts(make(PROJECT, site=second))


def test_a_reruns_own_flags_override_the_new_sites_entry(make):
    made = stored(make(PROJECT, site="lab"))
    units = [fitting.resized(made.units[0], Request.model_validate({"gpus": "4"}))]
    moved = plans.for_site(replace(made, units=units), Site.load("other"))
    assert facts(moved)[:2] == [4, 8]


def test_a_roles_own_queue_and_sizes_stay(make):
    roles = "roles: {a: {command: a}, b: {command: b, resources: {cpus: 3}}}\n"
    (unit,) = make(roles + "sites: {lab: {resources: {memory: 2G}}}", site="lab").units
    assert [(r.resources.cpus, r.resources.memory_mib) for r in unit.roles] == [
        (1, 2048),
        (3, 2048),
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{resources: {memory: 16}}", r'packjob.yaml:2: sites.far.resources.memory: "16" has no'),
        ("{mount: [/a]}", 'sites.far.mount: unknown key. Did you mean "mounts"'),
        ("[a]", "sites.far: expected a table"),
    ],
)
def test_a_mistake_in_any_sites_entry_is_named(make, entry, message):
    with pytest.raises(InputError, match=message):
        make(f"sites:\n  far: {entry}", site="lab")


def test_an_entry_may_use_variables_and_the_backends_templates(make):
    entry = '{mounts: ["/{{set}}:/data"], htcondor: {attributes: {Cores: "{{cpus * 2}}"}}}'
    made = make(f"vars: {{set: cifar}}\nsites: {{lab: {entry}}}", site="lab")
    assert made.mounts[0].source == "/cifar"
    assert made.units[0].options["htcondor"].attributes == {"Cores": "2"}


def test_a_name_that_is_nearly_the_sites_is_pointed_out(make, reported):
    make("sites: {labb: {}}", site="lab")
    assert 'settings for the site "labb", and none for "lab"' in reported.readouterr().err


LIMITS = """
time: {default: 2h, max: "{{ '7d' if gpus else '3d' }}"}
htcondor: {attributes: {MaxRuntime: "{{time_s + 900}}"}}
"""


@pytest.mark.parametrize(
    ("project", "hours"),
    [
        ("", 2),
        ("resources: {time: 3h}", 3),
        ("resources: {time: 5d, gpus: 1}", 120),
        ("resources: {time: 5d}\ncheckpoint: ckpt/", 72),
    ],
)
def test_a_job_gets_the_sites_time_and_the_pools_attribute_follows(make, site, project, hours):
    site(LIMITS)
    (unit,) = make(project, site="lab").units
    assert unit.resources.time_s == hours * 3600
    assert unit.options["htcondor"].attributes == {"MaxRuntime": str(hours * 3600 + 900)}


def test_a_longer_job_that_cannot_resume_is_refused(make, site):
    site(LIMITS)
    with pytest.raises(InputError, match=r"time\.max: the site ends a job after 3d.*checkpoint"):
        make("resources: {time: 5d}", site="lab")


def test_the_sites_default_time_stays_behind(make, site):
    site(LIMITS)
    moved = plans.for_site(stored(make("", site="lab")), Site.load("other"))
    assert moved.units[0].resources.time_s is None
