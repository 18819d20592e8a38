import json
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packjob.backends.cluster_info import Setting
from packjob.backends.htcondor import discovery
from packjob.backends.job_status import State
from packjob.backends.slurm import discovery as slurm
from packjob.errors import PackjobError
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.sites import check_results, site_file, summary
from packjob.sites.check_results import Outcome
from packjob.sites.discovery import SiteInfo
from packjob.sites.login_node import LoginNode
from packjob.sites.settings import choose
from packjob.spec.parsing import document
from packjob.spec.resources import Resources
from packjob.spec.site import Site, SiteFile, path_of
from packjob.transport.ssh import Connection

NODES = """\
c1|batch*|64|256000|0|2-00:00:00|(null)
g1|batch*|32|512000|0|2-00:00:00|gpu:a100:4(S:0-1)
g1|gpu|32|512000|0|infinite|gpu:a100:4(S:0-1)
"""
LOGIN = LoginNode("x86_64", [], True, "/home/alex", {}, [])
CONFIG = {"MAX_JOBS_PER_SUBMISSION": "20000", "MAX_JOBS_PER_OWNER": "", "FILESYSTEM_DOMAIN": "lab"}


def pool(*machines, registry=None, login=LOGIN, takes_bids=False):
    sizes = {"TotalSlotCpus": 8, "TotalSlotMemory": 1024, "TotalSlotDisk": 1024, "Arch": "X86_64"}
    ads = [{"Machine": f"m{n}", **sizes, **own} for n, own in enumerate(machines)]
    cluster = discovery.parse(
        "$CondorVersion: 24.0.3 $", json.dumps(ads), CONFIG, bool(registry), takes_bids
    )
    return written(SiteInfo("htcondor", cluster, login), registry=registry)


def partitions(nodes=NODES, login=LOGIN):
    return written(SiteInfo("slurm", slurm.parse("slurm 23.02.7", nodes, ""), login))


def written(found, **given):
    chosen = choose(found, SiteFile.model_construct(**given))
    return site_file.render(summary.lines(found), chosen)


def keys(text):
    return SiteFile.of(document.parse(text.encode(), "lab.yaml"))


def slurm_commands(nodes=NODES):
    return {
        "sbatch": "exit 1",
        "sinfo": f'[ "$1" = --version ] && echo slurm 23.02.7 || printf %s {shlex.quote(nodes)}',
        "scontrol": "echo 'MaxArraySize = 501'",
    }


def test_a_site_is_added_from_what_the_scheduler_reports(packjob, commands):
    commands(**slurm_commands())
    found = packjob("site", "add", "lab", "--json").json
    assert (found["version"], found["machines"], found["gpus"]) == ("23.02.7", 2, {"a100": 4})
    assert found["limits"] == {"jobs_in_an_array": 501}
    assert [list(queue.values()) for queue in found["queues"]] == [
        ["batch", True, 2 * 86400, True],
        ["gpu", False, None, True],
    ]
    assert Site.load("lab").file.model_fields_set == {"scheduler"}


LSF_QUEUES = """
QUEUE: normal
  -- For most jobs.  This is the default queue.
DEFAULT LIMITS:
 RUNLIMIT
 60.0 min
MAXIMUM LIMITS:
 RUNLIMIT
 1440.0 min of gpu01
-------------------------------------------------------------------------------

QUEUE: long
"""


def test_lsf_is_added_with_whatever_it_reports(packjob, commands):
    commands(bsub="", bhosts='[ "$2" = -o ] && printf "mgmt1 0\\ngpu01 32\\n"')
    bare = packjob("site", "add", "bare", "--json").json
    assert (bare["scheduler"], bare["machines"], bare["version"]) == ("lsf", 1, None)
    commands(
        lsid="echo 'IBM Spectrum LSF Standard 10.1.0.14, Apr 20 2023'",
        bqueues=f"echo {shlex.quote(LSF_QUEUES)}",
        bapp="printf 'APPLICATION NAME: mpi\\nAPPLICATION NAME: box\\nCONTAINER: docker[image(a)]'",
    )
    found = packjob("site", "add", "lab", "--json").json
    assert found["version"] == "10.1.0.14"
    queues = [(each["name"], each["is_default"], each["time_s"]) for each in found["queues"]]
    assert queues == [("normal", True, 86400), ("long", False, None)]
    assert "# application: box" in path_of("lab").read_text()
    assert Site.load("lab").file.model_fields_set == {"scheduler"}


@pytest.mark.parametrize("programs", [[], ["condor_submit_bid"]])
def test_a_bid_is_suggested_only_where_the_pool_takes_bids(packjob, commands, programs):
    commands(condor_submit="", condor_status="echo []", **dict.fromkeys(programs, ""))
    assert packjob("site", "add", "lab", "--json").json["kubernetes"] is None
    suggested = "# submit_command: condor_submit_bid 25" in path_of("lab").read_text()
    assert suggested == bool(programs)


def test_a_large_cluster_takes_no_more_calls(packjob, commands):
    nodes = "".join(f"n{n}|p{n % 20}|8|1024|0|30:00|gpu:t{n % 30}:2\n" for n in range(2000))
    calls = commands(**slurm_commands(nodes))
    printed = packjob("site", "add", "lab").stdout
    assert calls.read_text().split() == ["sinfo", "sinfo", "scontrol", *["sbatch"] * 4]
    assert "2000, with up to 8 CPUs" in printed
    assert "and 8 more" in printed


def test_a_file_is_replaced_only_when_asked(packjob, commands, site):
    calls = commands(**slurm_commands())
    site("queue: mine")
    refused = packjob("site", "add", "lab")
    assert (refused.code, "--force" in refused.stderr, calls.exists()) == (2, True, False)
    assert path_of("lab").read_text() == "queue: mine"
    assert packjob("site", "add", "lab", "--force").code == 0
    assert Site.load("lab").file.queue is None


@pytest.mark.parametrize("script", ["echo no collector >&2; exit 1", "echo Welcome"])
def test_a_scheduler_that_gives_no_answer_makes_way_for_another(packjob, commands, script):
    commands(condor_submit="", condor_status=script, **slurm_commands())
    assert packjob("site", "add", "lab", "--json").json["scheduler"] == "slurm"
    refused = packjob("site", "add", "other", "--scheduler", "htcondor")
    assert (refused.code, path_of("other").exists()) == (1, False)
    assert re.search("failed: no collector|cannot be read", refused.stderr)


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["add", "lab"], 1, "Name the cluster's login node with --ssh HOST"),
        (["add", "../lab"], 2, "invalid name"),
        (["add", "lab", "--ssh=-v"], 2, '--ssh: "-v" is not valid'),
        (["add", "lab", "--ssh-options", "-p 22"], 2, "Add --ssh HOST"),
        (["add", "lab", "--ssh-options", "'"], 2, "--ssh-options: no closing quotation"),
        (["add", "lab", "--scheduler", "Slurm"], 2, 'Did you mean "slurm"?'),
        (["add", "lab", "--registry", "me:word@example.org"], 2, "is not an image name"),
        (["check", "--timeout", "5"], 2, '--timeout: "5" has no unit'),
        (["check", "--gpus", "many"], 2, "--gpus: "),
    ],
)
def test_bad_input_is_named_and_writes_nothing(packjob, commands, words, code, message):
    refused = packjob("site", *words)
    assert (refused.code, message in refused.stderr) == (code, True), refused.stderr
    assert not path_of("lab").parent.exists()


def test_ssh_is_given_the_options_with_paths_that_hold_in_any_folder(packjob, commands):
    ssh = 'case " $* " in *" -G "*) exit ;; esac; for last; do :; done; eval "$last"'
    commands(ssh=ssh, **slurm_commands())
    packjob("site", "add", "lab", "--ssh", "alex@lab", "--ssh-options", "-p 22 -i 'my key'")
    assert Site.load("lab").file.ssh_options == ["-p", "22", "-i", f"{Path.cwd()}/my key"]


def test_a_host_out_of_reach_fails_the_check_before_any_build(packjob, commands, site):
    commands(ssh="echo Permission denied >&2; exit 255")
    site("{scheduler: slurm, ssh: lab}")
    ended = packjob("site", "check", "lab", "--json")
    (only,) = json.loads(ended.stdout)["checks"]
    assert (ended.code, only["check"], only["status"]) == (1, "login", "failed")
    assert "Permission denied" in only["detail"]


def test_the_list_marks_the_default_and_a_broken_file_hides_no_other(packjob, site, monkeypatch):
    assert "site add" in packjob("site", "list").stderr
    site("{scheduler: slurm, ssh: alex@lab}")
    path_of("broken").write_text("sheduler: slurm")
    monkeypatch.setenv("PACKJOB_SITE", "lab")
    broken, lab = packjob("site", "list", "--json").json["sites"]
    assert 'Did you mean "scheduler"?' in broken["problem"]
    assert (lab["name"], lab["default"], lab["ssh"]) == ("lab", True, "alex@lab")
    assert re.search(r"lab \(default\) +slurm +alex@lab", packjob("site", "list").stdout)


NAMESPACES, APPTAINER, DOCKER = (
    {name: True} for name in ("HasUserNamespaces", "HasSingularity", "HasDocker")
)


@pytest.mark.parametrize(
    ("machines", "registry", "runtime", "is_narrowed"),
    [
        ([NAMESPACES | APPTAINER | DOCKER], None, None, False),
        ([NAMESPACES, {}], None, None, True),
        ([NAMESPACES | APPTAINER, APPTAINER], None, "apptainer", False),
        ([NAMESPACES | DOCKER, NAMESPACES, {}], "example.org/alex", None, False),
        ([NAMESPACES], "example.org/alex", "isolate", False),
        ([], None, None, False),
    ],
)
def test_a_pools_runtime_is_one_that_its_machines_have(machines, registry, runtime, is_narrowed):
    chosen = keys(pool(*machines, registry=registry))
    assert (chosen.runtime, chosen.registry) == (runtime, registry)
    assert bool(chosen.htcondor.requirements) == is_narrowed


def test_an_old_pool_is_asked_for_gpus_in_its_own_terms():
    old = {"TotalSlotGPUs": 2, "CUDACapability": 7.0, "CUDADeviceName": "V100"}
    assert "2 x V100" in (text := pool(old))
    assert keys(text).htcondor.gpu_attributes == "legacy"
    assert keys(pool(old | {"AvailableGPUs": []})).htcondor.gpu_attributes == "require_gpus"


def test_the_platform_is_that_of_the_machines_or_else_the_login_node():
    assert keys(pool({"Arch": "aarch64"})).platform == "linux/arm64"
    assert keys(partitions(login=replace(LOGIN, processor="aarch64"))).platform == "linux/arm64"
    with pytest.raises(PackjobError, match="processors are ppc64le"):
        pool({"Arch": "ppc64le"})


@pytest.mark.parametrize(
    ("mounts", "store"),
    [
        ("mount /scratch lustre", "/scratch/alex/packjob"),
        ("mount /scratch lustre\nmount /home nfs4", "~/.packjob"),
        ("mount /scr lustre", "~/.packjob"),
    ],
)
def test_the_store_leaves_a_home_that_the_nodes_may_not_see(mounts, store):
    login = LoginNode.parse(f"processor x86_64\nhome /home/alex\n{mounts}\nown /scratch/alex\n")
    assert keys(partitions(login=login)).store == store


def test_a_suggestion_is_not_set_and_loads_once_it_is_uncommented():
    login = replace(LOGIN, shared_folders={"/data": "nfs"})
    text = pool(DOCKER | {"FileSystemDomain": "lab"}, login=login, takes_bids=True)
    assert keys(text).model_fields_set == {"scheduler"}
    taken = keys(re.sub(r"(?m)^( *)# (?=[a-z_]+: )", r"\1", text))
    assert (taken.submit_command[0], taken.mounts[0].source) == ("condor_submit_bid", "/data")
    assert taken.htcondor.shared_filesystem


@settings(max_examples=50)
@given(st.text(st.characters(exclude_characters="\0"), max_size=20))
def test_any_text_stays_text_in_the_file(text):
    offer = Setting("gpu_types", {text: {"memory": text}}, text, is_suggestion=True)
    chosen = keys(site_file.render([text], [Setting("ssh_options", [text], text), offer]))
    assert (chosen.ssh_options, chosen.model_fields_set) == ([text], {"ssh_options"})


def check_job(shared_memory_mib=4096, gpu=None, **changes):
    printed = json.dumps({"shared_memory_mib": shared_memory_mib, "gpu": gpu})
    well = Outcome(
        *(State.DONE, "node1", Finding("done", ""), f"A prologue\n{printed}\nAn epilogue\n", ""),
        *(300, "isolate", True, [], Resources()),
    )
    return {result.check: result for result in check_results.of_job(replace(well, **changes))}


def test_what_only_hinders_jobs_is_a_warning_with_a_request_to_the_admin():
    assert {result.status for result in check_job().values()} == {"ok"}
    fallback = "packjob: bubblewrap cannot start on node1 (denied), so Apptainer isolates the job."
    found = check_job(64, scheduler="htcondor", stderr=fallback, asked=Resources(gpus=1))
    for check, advice in (
        ("runtime", "namespaces"),
        ("shared memory", "SHM_SIZE"),
        ("GPU", "driver"),
    ):
        assert (found[check].status, advice in found[check].remedy) == ("warning", True)


def test_remedies_on_kubernetes_name_its_own_keys():
    def remedy(check, **changes):
        return check_job(scheduler="kubernetes", **changes)[check].remedy

    assert "runtime_class" in remedy("GPU", asked=Resources(gpus=1))
    assert "pull_secrets" in remedy("job", state=State.HELD, finding=Finding("image", ""))
    assert "fs_group" in remedy("job", state=State.LOST, finding=Finding("lost", ""))
    assert "fs_group" in check_results.of_refusal("mkdir: Permission denied", "kubernetes").remedy


def test_a_gpu_is_shown_as_an_entry_of_the_sites_table():
    gpu = {"name": "Tesla T4", "capability": None, "memory": "15360M", "driver": "550.54"}
    detail = check_job(gpu=gpu, asked=Resources(gpus=1, gpu_type="t4"))["GPU"].detail
    entry = keys(f"gpu_types:\n  {detail.partition('`, ')[2]}").gpu_types["t4"]
    assert (entry.capability, entry.memory, entry.driver) == (None, 15360, "550.54")


@pytest.mark.parametrize(
    ("state", "finding", "detail", "remedy"),
    [
        (State.QUEUED, Finding("queued", "It says: QOSMaxJobs."), "5m. It says: QOS", "--timeout"),
        (State.LOST, Finding("lost", "No record.", "`packjob retry`"), "No record", "`store:`"),
        (State.FAILED, Finding("image", "No way of isolating it."), "No way", "user namespaces"),
        (State.HELD, Finding("held", "It is held.", None, ["Policy"]), "held. Policy", "admin"),
        (State.DONE, Finding("done", ""), "did not come back", "redirects"),
    ],
)
def test_a_job_that_did_not_run_fails_the_check(state, finding, detail, remedy):
    (only,) = check_job(state=state, finding=finding, stdout="").values()
    assert (only.status, detail in only.detail, remedy in only.remedy) == ("failed", True, True)


@pytest.mark.parametrize(("cause", "is_blamed"), [("image", True), ("crash", False)])
def test_user_namespaces_are_blamed_only_if_apptainer_did_not_start_either(cause, is_blamed):
    log = "packjob: bubblewrap cannot start on node1 (refused), so Apptainer isolates the job."
    (only,) = check_job(state=State.FAILED, finding=Finding(cause, ""), stderr=log).values()
    assert ("user namespaces" in only.remedy) == is_blamed


def test_hosts_of_one_name_behind_two_gateways_share_no_connection():
    def socket(gateway):
        words = Connection("login", ["-F/dev/null", f"-oProxyCommand=ssh -W %h:%p {gateway}"])._ssh
        config = subprocess.run([*words, "-G", "login"], capture_output=True, text=True).stdout
        return re.search("controlpath (.*)", config)[1]

    assert socket("a") == socket("a") != socket("b")
