import os

import pytest

from packjob.agent.attach.connection import WINDOW, Connection, Kind
from packjob.runs.attach.forwarding import Check


@pytest.fixture
def connect():
    """Takes the agent's handler, and gives packjob's end and the agent's."""
    ends = []

    def connect(handler):
        up, down = os.pipe(), os.pipe()
        for source, output, own in ((down[0], up[1], None), (up[0], down[1], handler)):
            ends.append(
                Connection(lambda n, fd=source: os.read(fd, n), os.fdopen(output, "wb"), own)
            )
        return ends

    yield connect
    for end in ends:
        end.close()


def count(channel, request):
    for number in range(request["to"]):
        channel.send(Kind.DATA, b"%d" % number)
    channel.close(code=0)


def test_a_channel_that_is_not_read_holds_up_no_other_and_loses_nothing(connect):
    own, _ = connect(count)
    unread, other = own.open(to=3 * WINDOW), own.open(to=2 * WINDOW)
    assert len(list(other)) == 2 * WINDOW
    assert not unread.closed.is_set()
    assert [int(data) for _, data in unread] == list(range(3 * WINDOW))
    assert unread.result == {"code": 0}


def test_a_channel_learns_why_its_connection_has_closed(connect):
    own, agents = connect(lambda channel, _: channel.send(Kind.DATA))
    messages = iter(channel := own.open())
    next(messages)
    agents.close(has_ended=True)
    assert (list(messages), channel.result) == ([], {"has_ended": True})


@pytest.mark.parametrize(
    ("host", "has_own_network", "others"),
    [
        ("0.0.0.0", True, "users of the cluster"),
        ("127.0.0.1", False, "users of the node"),
        ("::1", False, "users of the node"),
        ("127.0.0.1", True, None),
        ("", False, None),
    ],
)
def test_forward_says_who_else_can_reach_the_program(host, has_own_network, others):
    warning = Check(None, host).warning(has_own_network)
    assert others in warning if others else warning is None


@pytest.mark.parametrize("port", ["0", "65536", "http", "8080:80"])
def test_forward_refuses_what_is_no_port(packjob, port):
    outcome = packjob("forward", "latest", port)
    assert (outcome.code, "is not a port" in outcome.stderr) == (2, True)


def test_a_notebook_takes_no_command(packjob):
    outcome = packjob("notebook", "analysis.ipynb")
    assert (outcome.code, "takes no command" in outcome.stderr) == (2, True)
