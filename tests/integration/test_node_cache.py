"""The node's cache, with the real scripts and small layers. No image is entered."""

import os
import signal
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from packjob.build.archives.entries import File, Link, as_tree
from packjob.build.archives.layer import LayerStream
from packjob.build.lock import tools
from packjob.runtimes import entry
from packjob.runtimes.entry import EntryConfig, LayerSources, NodeCache
from packjob.runtimes.node_image import NodeImage
from packjob.store.cache import Cache
from tests.integration.user import until

BASE = {"bin/sh": b"base", "etc/hosts": b"old", "lib/big": bytes(3 << 20)}
ONE, TWO = {"lib/one.py": b"1", "etc/hosts": b"new"}, {"lib/two.py": b"2"}


@dataclass
class Node:
    folder: Path
    limit_mib: int = 100
    node_cache: str | None = None
    is_in_place: bool = False
    jobs: int = 0

    @property
    def store(self):
        return Cache(self.folder / "store")

    @property
    def cache(self):
        return self.folder / f"packjob-cache-{os.getuid()}"

    def layer(self, files):
        entries = [
            Link(path, each) if isinstance(each, str) else File.from_bytes(path, each)
            for path, each in files.items()
        ]
        return self.store.add(LayerStream(as_tree(entries)))

    def start(self, *layers, then='echo "$root"', wrap=(), fast_tools=None):
        """Runs enter.sh until it has the image, and then other commands."""
        image = NodeImage({}, layers=list(map(self.layer, layers)), fast_tools=fast_tools)
        image = replace(image, sizes_mib=dict.fromkeys(image.blobs, 4))
        sources = LayerSources(self.store.root / "blobs")
        root = NodeCache(image, sources, self.node_cache, self.limit_mib)
        config = EntryConfig("main", "isolate", root, [], [], {}, [], False)
        files = entry.files(replace(config, is_in_place=self.is_in_place))
        files[entry.SCRIPT] = files[entry.SCRIPT].partition("choose_sandbox")[0] + then
        self.jobs += 1
        (job := self.folder / f"job-{self.jobs}").mkdir()
        for name, text in files.items():
            (job / name).write_text(text)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*wrap, "sh", f"./{entry.SCRIPT}"]
        return subprocess.Popen(command, cwd=job, text=True, start_new_session=True, **pipes)

    def run(self, *layers, code=0, **options):
        stdout, stderr = (process := self.start(*layers, **options)).communicate()
        assert process.returncode == code, stderr
        return stderr if code else stdout.strip()

    def root(self, *layers, **options):
        return Path(self.run(*layers, **options))

    def hold(self, *layers):
        """Starts a job that runs until its stdin is closed."""
        job = self.start(*layers, then="echo started; cat")
        assert job.stdout.readline() == "started\n"
        return job

    def wrapping(self, program, script):
        """Gives a wrapper under which a script runs before each call of a program."""
        (path := self.folder / program).write_text(
            f'#!/bin/sh\n{script}\nexec /usr/bin/{program} "$@"'
        )
        path.chmod(0o755)
        return ["env", f"PATH={self.folder}:{os.environ['PATH']}"]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, node_cache=str(tmp_path))


def content(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def mounting(*commands):
    return ["unshare", "-rm", "sh", "-ec", "\n".join([*commands, 'exec "$@"']), "sh"]


def test_two_images_share_the_files_of_a_layer_that_is_read_once(node):
    first = node.root(BASE, ONE)
    counted = node.wrapping("dd", f"echo read >>{node.folder}/reads")
    second = node.root(BASE, TWO, wrap=counted)
    assert (content(first), content(second)) == (BASE | ONE, BASE | TWO)
    assert (first / "lib/big").samefile(second / "lib/big")
    assert (node.folder / "reads").read_text() == "read\n"


def test_sixty_four_jobs_that_start_together_unpack_once(node):
    counted = node.wrapping("dd", f"echo read >>{node.folder}/reads; sleep 0.3")
    jobs = [node.start(BASE, ONE, wrap=counted, then='cat "$root/etc/hosts"') for _ in range(64)]
    assert [job.communicate()[0] for job in jobs] == ["new"] * 64
    assert (node.folder / "reads").read_text() == "read\n" * 2


def test_a_layer_may_put_a_folder_where_another_has_a_link(node):
    (outside := node.folder / "outside").mkdir()
    root = node.root({"lib": str(outside)}, TWO)
    assert (content(root), content(outside)) == (TWO, {})


def test_a_disk_without_hard_links_gets_copies(node):
    assert content(node.root(BASE, ONE, wrap=node.wrapping("cp", "exit 1"))) == BASE | ONE


def test_the_fast_programs_give_the_same_files(node, newcomer):
    cache = Cache(Path(newcomer().env["PACKJOB_CACHE"]))
    fast = node.store.add(cache.read(tools.for_nodes("unpack", cache)))
    node.root(TWO, fast_tools=fast)
    node.wrapping("sha256sum", "exit 1")
    root = node.root(BASE, ONE, fast_tools=fast, wrap=node.wrapping("gzip", "exit 1"))
    assert content(root) == BASE | ONE


@pytest.mark.parametrize(
    "harm",
    [
        "find . -name big -delete",
        "rm layers/*/root/lib/big */ready",
        "find . -type f -mtime +10 -delete",
        "find . ! -type d -delete",
        "for file in */root/lib/big; do echo changed >$file; done",
    ],
)
def test_what_a_cleaner_or_a_write_has_harmed_is_unpacked_again(node, harm):
    node.root(BASE, ONE)
    subprocess.run(harm, shell=True, cwd=node.cache, check=True)
    assert content(node.root(BASE, ONE)) == BASE | ONE
    assert content(node.root(BASE, TWO)) == BASE | TWO


def test_an_image_in_use_looks_recent_and_is_locked_against_systemds_cleaner(node):
    big, long_ago = node.root(BASE) / "lib/big", time.time() - 9 * 86400
    os.utime(big, (long_ago, big.stat().st_mtime))
    os.utime(big.parents[2] / "ready", (long_ago, long_ago))
    job = node.hold(BASE)
    assert big.stat().st_atime > long_ago + 86400
    assert subprocess.run(["flock", "-n", node.cache, "true"]).returncode == 1
    job.communicate()


@pytest.mark.parametrize("program", ["tar", "cp"])
def test_the_next_job_finishes_what_a_killed_one_began(node, program):
    stuck = node.wrapping(program, f"touch {node.folder}/reached; sleep 100")
    job = node.start(BASE, ONE, wrap=stuck)
    until((node.folder / "reached").exists)
    assert (node.folder / "job-1/.unpacking").read_text().startswith("1 ")
    os.killpg(job.pid, signal.SIGKILL)
    job.communicate()
    assert content(node.root(BASE, ONE)) == BASE | ONE
    assert not (node.folder / "job-2/.unpacking").exists()


def test_a_job_in_its_runs_folder_stops_at_once(node):
    node.is_in_place = True
    job = node.start(BASE, wrap=node.wrapping("tar", f"touch {node.folder}/reached; sleep 300"))
    until((node.folder / "reached").exists)
    os.killpg(job.pid, signal.SIGTERM)
    assert (job.communicate(timeout=60)[0], job.returncode) == ("", 143)
    assert not (node.folder / "job-1/exit.json").exists()
    assert content(node.root(BASE)) == BASE


def test_elsewhere_a_request_to_stop_waits_for_the_agent(node):
    slow = node.wrapping("tar", f"touch {node.folder}/reached; sleep 0.5")
    job = node.start(BASE, wrap=slow, then='read -r name <&9; echo "$name" "$root"/lib/*')
    until((node.folder / "reached").exists)
    os.killpg(job.pid, signal.SIGTERM)
    name, file = job.communicate()[0].split()
    assert (name, Path(file).read_bytes()) == ("TERM", BASE["lib/big"])


def test_a_full_disk_is_named_and_leaves_nothing_that_counts_as_unpacked(node):
    (disk := node.folder / "disk").mkdir()
    node.node_cache = str(disk)
    small = mounting(f"mount -t tmpfs -o size=5m none {disk}")
    told = node.run({"big": bytes(6 << 20)}, wrap=small, code=125)
    assert "cannot be unpacked" in told
    assert "damaged" not in told


@pytest.mark.parametrize("keep", [slice(None, -20), slice(1, None)])
def test_a_damaged_layer_is_named_and_never_used(node, keep):
    path = node.store.path(node.layer(BASE).sha256)
    (damaged := node.folder / "damaged").write_bytes(path.read_bytes()[keep])
    swapped = mounting(f"mount --bind {damaged} {path}")
    assert f"the layer {path.name} is damaged" in node.run(BASE, ONE, wrap=swapped, code=125)
    assert content(node.root(BASE, ONE)) == BASE | ONE


def test_a_full_cache_drops_only_what_no_job_uses(node):
    node.limit_mib = 9
    job = node.hold(BASE, ONE)
    assert "is full" in node.run(BASE, TWO, code=125)
    job.communicate()
    (before,) = node.cache.glob("layers/*/root/lib/big")
    inode = before.stat().st_ino
    assert (node.root(BASE, TWO) / "lib/big").stat().st_ino == inode
    assert list(node.cache.rglob("one.py")) == []


@pytest.mark.parametrize(
    "tmp",
    [
        "mount -t tmpfs none /tmp",
        "mount --bind tmp /tmp && mount -o remount,bind,noexec /tmp",
        "mount --bind tmp /tmp",
    ],
    ids=["memory", "noexec", "private"],
)
def test_an_unfit_tmp_is_passed_over(tmp, tmp_path_factory):
    """The test's own folder is moved out of /tmp, which the mounts hide."""
    folder = tmp_path_factory.mktemp("disks")
    for name in ("tmp", "var/tmp"):
        (folder / name).mkdir(parents=True)
    moved = (f"cd {folder}", "mount --bind var /var", "mount --bind . /mnt", tmp, "cd /mnt/job-1")
    node = Node(folder)
    link = f"mkdir -p {folder} && ln -sfn /mnt/store {folder}/store"
    assert node.run(BASE, wrap=mounting(*moved, link)).startswith("/var/tmp/packjob-cache-0/")
