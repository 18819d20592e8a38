"""The copy of a checkpoint that leaves an HTCondor node, with a small server in Chirp's place."""

import io
import socketserver
import tarfile
import threading

import pytest

from packjob.agent.uploads.periodic import PeriodicUpload
from packjob.agent.uploads.uploader import Uploader


class Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        server, file = self.server, None
        for line in self.rfile:
            verb, *words = line.decode().split()
            answer = "0"
            if verb == "open" and words[0] == ".":
                file, answer = io.BytesIO(), "4\nstatus"
            elif verb == "open":
                file, answer = (server.folder / words[0]).open("wb", 0), "3\nstatus"
            elif verb == "write":
                data = self.rfile.read(int(words[1]))
                answer = server.on_write() or file.write(data)
            elif verb == "close":
                file.close()
            elif verb == "rename":
                (server.folder / words[0]).rename(server.folder / words[1])
            self.wfile.write(f"{answer}\n".encode())


@pytest.fixture
def proxy(tmp_path):
    with socketserver.TCPServer(("127.0.0.1", 0), Proxy) as server:
        server.folder, server.on_write = tmp_path, lambda: None
        (tmp_path / ".chirp.config").write_text(f"127.0.0.1 {server.server_address[1]} secret")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def ckpt(tmp_path):
    for name in ("job/d3/d2/d1/work/ckpt", "results/outputs/ckpt", "notes"):
        (tmp_path / "scratch" / name).mkdir(parents=True)
    (tmp_path / "scratch/results/outputs/ckpt/of-the-last-attempt").touch()
    (tmp_path / "scratch/job/d3/d2/d1/work/ckpt/w").write_text("1")
    return tmp_path / "scratch/job/d3/d2/d1/work/ckpt"


@pytest.fixture
def upload(tmp_path, proxy, ckpt):
    """Uploads once, and gives whether that worked and what the access point then has."""
    scratch = tmp_path / "scratch"
    periodic = PeriodicUpload(scratch, ["ckpt"], Uploader(scratch, tmp_path, 0))

    def once(meanwhile=lambda: None):
        proxy.on_write = meanwhile
        has_worked = periodic.upload()
        with tarfile.open(tmp_path / "baggage.tar") as tar:
            found = {m.name: tar.extractfile(m).read() for m in tar if m.isfile()}
        return has_worked, {
            name.removeprefix("outputs/ckpt/"): text for name, text in found.items()
        }

    return once


def test_the_job_may_replace_and_remove_files_during_an_upload(upload, ckpt):
    def save_again():
        (ckpt / "next").write_text("2")
        (ckpt / "next").replace(ckpt / "w")

    assert upload(save_again) == (True, {"w": b"1"})
    assert upload(lambda: (ckpt / "w").unlink(missing_ok=True)) == (True, {"w": b"2"})


def test_a_file_that_changes_in_place_spoils_one_upload_and_not_the_next(upload, ckpt):
    def grow():
        with (ckpt / "w").open("a") as file:
            file.write("+")

    upload()
    (ckpt / "w").write_text("2")
    assert upload(grow) == (False, {"w": b"1"})
    assert upload(grow) == (True, {"w": b"2+"})


def test_an_upload_that_fails_leaves_the_last_one_and_is_told_once(upload, ckpt, reported):
    upload()
    (ckpt / "w").write_text("2")
    assert [upload(lambda: "-6") for _ in range(2)] == [(False, {"w": b"1"})] * 2
    assert reported.readouterr().err.count("cannot be uploaded") == 1
