import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from edge_intox.config import Config
from edge_intox.demo.tour import IMPAIRED_TRIP, SOBER_TRIP
from edge_intox.events import State
from edge_intox.replay import batch as replaying
from edge_intox.replay import pool
from edge_intox.replay.cases import Case
from tests.support import EDGE_INTOX, eventually, run, states

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.mark.parametrize("style", [[], ["--json"]])
def test_jobs_change_nothing_but_the_speed(store, wav, sober, style):
    short = wav(sober[: 8 * 16000])
    files = [IMPAIRED_TRIP, short, "missing.wav", "-", *[short] * 3]
    command = "replay", *files, *style, "--profiles", store.folder
    one, three = (run(*command, "--jobs", n, stdin=short.read_bytes(), status=2) for n in (1, 3))
    assert "alarm" in one.stdout
    assert (three.stdout, three.stderr) == (one.stdout, one.stderr)


def test_workers_that_are_spawned_as_on_a_mac_give_the_same(model, profile, monkeypatch):
    replayer = replaying.Replayer(model, [profile], Config())
    cases = [Case(str(IMPAIRED_TRIP)), Case(str(SOBER_TRIP))]
    monkeypatch.setattr(pool, "START_METHOD", "spawn")
    alone = [each for each in replayer.run(cases, 1) if not isinstance(each, replaying.Position)]
    assert states(alone)[-3:] == [State.ALARM, State.UNKNOWN, State.BASELINE]
    assert list(replayer.run(cases, 2)) == alone


@pytest.fixture
def batch(store, request):
    """A long batch, and its two workers."""
    on_ctrl_c = partial(signal.signal, signal.SIGINT, getattr(request, "param", signal.SIG_DFL))
    command = [EDGE_INTOX, "replay", *[SOBER_TRIP] * 500, "--jobs", "2", "--profiles", store.folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": on_ctrl_c}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        process.stdout.readline()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert len(children) == 2
        yield process, list(map(int, children))
        process.kill()


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


@on_linux
@pytest.mark.parametrize(
    "stop",
    [
        lambda process: os.killpg(process.pid, signal.SIGINT),
        lambda process: process.kill(),
        lambda process: process.stdout.close(),
    ],
    ids=["Ctrl-C", "killed", "a closed pipe"],
)
def test_a_batch_that_is_stopped_leaves_no_worker_and_no_traceback(batch, stop):
    process, workers = batch
    stop(process)
    eventually(lambda: all(map(has_ended, workers)))
    assert process.stderr.read().strip() == ""


@on_linux
def test_a_worker_that_is_killed_is_reported(batch):
    process, workers = batch
    os.kill(workers[0], signal.SIGKILL)
    (line,) = process.communicate(timeout=30)[1].splitlines()
    assert (process.returncode, "worker process was killed" in line) == (2, True)


@on_linux
@pytest.mark.parametrize("batch", [signal.SIG_IGN], indirect=True)
def test_a_batch_in_the_background_is_deaf_to_ctrl_c(batch):
    process, workers = batch
    os.killpg(process.pid, signal.SIGINT)
    assert all(process.stdout.readline() for _ in range(60))
    assert not any(map(has_ended, workers))
