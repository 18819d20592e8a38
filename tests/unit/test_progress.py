from contextlib import nullcontext

from packjob import parallel, progress


class Recorder:
    def __init__(self):
        self.messages, self.tracked = [], []

    def message(self, text):
        self.messages.append(text)

    def transfers(self):
        return nullcontext(self._track)

    def _track(self, name, chunks, total):
        self.tracked.append((name, total))
        yield from chunks


def copy(name):
    with progress.step(f"Copying {name}") as meter:
        assert b"".join(meter.watch(name, [b"ab", b"c"], 3)) == b"abc"


def test_nothing_is_printed_without_a_reporter(capsys):
    copy("a")
    assert capsys.readouterr() == ("", "")


def test_a_reporter_hears_worker_threads_until_its_block_ends():
    with progress.reporting(recorder := Recorder()):
        parallel.each(copy, ["a", "b"], 2)
    copy("c")
    assert sorted(recorder.tracked) == [("a", 3), ("b", 3)]
    assert {"Copying a", "Copying b"} < set(recorder.messages)
    assert sum(message.startswith("  3 B in ") for message in recorder.messages) == 2
