"""Commands of several lines, judged by running what is planned."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from packjob.errors import InputError
from packjob.spec import commands

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
EITHER = pytest.mark.parametrize("shell", [False, True])


@pytest.fixture
def plan(make):
    def planned(text, shell, **flags):
        return make(f"shell: {shell}\ncommand: {json.dumps(text)}", **flags).units[0]

    return planned


@pytest.fixture
def run(plan, write):
    """Gives the exit code, and the printed lines joined by commas."""
    folder = write({"say.py": "import sys; print(*sys.argv[1:], sep='|')"})

    def ran(text, shell=True, **flags):
        unit = plan(text, shell, **flags)
        env = {"PATH": PATH} | unit.env
        done = subprocess.run(unit.command, cwd=folder, env=env, capture_output=True, text=True)
        return done.returncode, ",".join(done.stdout.splitlines())

    return ran


@EITHER
def test_lines_run_in_order_up_to_the_first_failure(run, shell):
    assert run("echo a\nsh -c 'exit 3'\necho b\n", shell) == (3, "a")


@EITHER
def test_comments_continuations_and_quotes_are_a_shells(run, shell):
    text = "# it's {{y}}\n\nsay.py a \\\n  b#c  # don't\nsay.py 'd\n#e' {{x}}\n"
    assert run(text, shell, var=["x=$(f) *", "y=z"]) == (0, "a|b#c,d,#e|$(f) *")


def test_without_a_shell_symbols_stay_text_and_flags_continue_a_line(run, plan):
    assert run("say.py $HOME >x\n  --lr 1\n  -v\necho '*' ;", False) == (
        0,
        "$HOME|>x|--lr|1|-v,* ;",
    )
    assert plan("a.py\n--lr 1\n", False).command == ["python", "a.py", "--lr", "1"]
    assert plan("a --colour #fff", False).command == ["a", "--colour", "#fff"]


@pytest.mark.parametrize(("line", "shell"), [("--lr 1", True), ("lr=1", False), ("+a", False)])
def test_arguments_that_would_run_as_a_program_are_refused(plan, line, shell):
    with pytest.raises(InputError, match="backslash"):
        plan(f"train.py\n  {line}", shell)


@pytest.mark.parametrize(
    "line",
    [
        "(exit 3) | cat",
        "sh -c 'exit 3' 2>&1 | cat | tee /dev/null",
        "sh -c 'exit 3' && echo no  # why",
        "true && sh -c 'exit 3' >/dev/null && echo no 2>&1 | cat",
        "[ 1 ] && sh -c 'exit 3' && echo no",
        "for n in 1 2; do sh -c 'exit 3' && echo no; done",
        "{ sh -c 'exit 3'; echo no; } | cat",
        "sh -c 'exit 3' && cat <<END\nno\nEND",
        "sh <<END && echo no\nexit 3\nEND",
        "sh <<END | cat\nexit 3\nEND",
        "sh -c 'exit 3' &&\n  echo no",
        "case a in a) sh -c 'exit 3' && echo no ;; esac",
        "(sh -c 'exit 3'; true) && echo no",
        "true && { sh -c 'exit 3'; true; } && echo no",
        "true && (sh -c 'exit 3'; true)",
        "f() { sh -c 'exit 3'; true; }; f && echo no",
        "eval '(exit 3)' && echo no",
        "sh -c 'exit 3' & true &\nwait",
        "for n in 3 0; do (exit $n) & done; tail -f --pid $! /dev/null; wait",
        "sh -c 'exit 3' && echo no & wait",
        "true & (sh -c 'exit 3' & wait)",
        "export X=$(exit 3)",
        'export A=1 X="a$(true && exit 3)" B&&echo no',
        "f() { local -r x=`exit 3`; }; f",
    ],
)
def test_no_failure_is_passed_over(run, line):
    assert run(line) == (3, "")
    assert run(f"{line}\necho after") == (3, "")


@pytest.mark.parametrize(
    "line",
    [
        "yes | head -n 0",
        "yes|cat|head -n 0 && true",
        "x=$(yes | head -n 1)",
        "yes 2>&1 |\n  # enough\n  cat | grep -q y",
        "! yes | false",
        "[ -f absent ] && echo no",
        "[[ -f absent ]] && echo no && echo no",
        "echo a | grep -q b && echo no",
        "sh -c 'exit 3' && echo no || true",
        "if sh -c 'exit 3' && true; then echo no; fi",
        "f() { sh -c 'exit 3' && true; }; f || true",
        "set +e\nsh -c 'exit 3' && true\n[ $? = 3 ] || exit",
        "sleep 600 &\njobs -p | xargs kill",
        "true && true &\nwait",
        "say.py | cat >/dev/null",
        "true a && [ $_ = a ] || exit",
        "eval 'false; true' && true",
        "[ -f absent ] && (echo no) && echo no",
        "sleep 600 & kill $!; wait",
        "f() { true & wait; }; export -f f; bash -ec f",
        "false & wait $! || true; wait",
        "false & wait || true; true & wait",
        "true & (true & wait); echo $((1 & 2)) >/dev/null; wait",
        "cat <<END >/dev/null &\nx\nEND\nwait",
        "export X=$(which absent)",
        "set +e; export X=$(exit 3)",
        "X=1; export X=2 Y=$(echo $X ' *') Z+=z; bash -c '[[ $X$Y$Z = \"21  *z\" ]]'",
        "x=1; f() { local x=$(echo 2) y=(a); local x=$(echo 3); [ $x = 3 ]; }; f; [ $x = 1 ]",
    ],
)
def test_what_is_no_failure_goes_on(run, line):
    assert run(f"{line}\necho after") == (0, "after")


def test_a_value_keeps_its_place_in_a_declaration(run):
    text = 'export A={{x}} B="$(echo {{y}})" C=$(true){{x}}\nsay.py "$A" "$B" "$C"'
    assert run(text, var=["x=a b", "y=$c"]) == (0, "a b|$c|a b")


@EITHER
@pytest.mark.parametrize("wrapper", ["time", "nice", "time nohup"])
def test_a_script_runs_with_python_behind_a_wrapper(run, shell, wrapper):
    assert run(f"{wrapper} say.py a", shell) == (0, "a")


@EITHER
def test_sigterm_reaches_the_running_line_and_starts_no_other(plan, write, shell):
    handler = "signal.signal(15, lambda *_: (os.write(1, b'saved'), os._exit(0)))"
    waiter = f"import os, signal, time; {handler}; os.write(1, b'up\\n'); time.sleep(600)"
    command, folder = plan("wait.py\necho next", shell).command, write({"wait.py": waiter})
    with subprocess.Popen(
        command, cwd=folder, env={"PATH": PATH}, stdout=subprocess.PIPE, start_new_session=True
    ) as job:
        job.stdout.readline()
        os.killpg(job.pid, signal.SIGTERM)
        assert job.stdout.read() == b"saved"
    assert job.returncode != 0


def test_roles_and_rows_have_lines_too(make):
    (role,) = make('roles: {a: {command: "echo a\\necho b"}}').units[0].roles
    (row,) = make('sweep: [{x: b, command: "echo a\\necho {{x}}"}]').units
    for command in (role.command, row.command):
        assert subprocess.check_output(command) == b"a\nb\n"


@EITHER
def test_a_script_in_a_comment_is_not_among_the_words(plan, shell):
    words = commands.words_of(plan("# old.py\necho a\nnew.py", shell).command)
    assert [word for word in words if word.endswith(".py")] == ["new.py"]
