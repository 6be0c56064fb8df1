import json
import time

import numpy as np
import pytest

from edge_intox.frontend.segmenter import speech_windows
from tests.receivers import payloads
from tests.support import eventually, run


@pytest.fixture
def configured(store, tmp_path):
    def options(**outputs):
        settings = {"profiles": str(store.folder), "outputs": outputs}
        (tmp_path / "bench.yaml").write_text(json.dumps(settings))
        return "--config", tmp_path / "bench.yaml"

    return options


def test_only_realtime_reaches_the_outputs_and_it_leaves_no_alarm(
    configured, hook, broker, wav, impaired
):
    talk = np.concatenate([window.samples for window in speech_windows(impaired)[-10:]])
    command = (
        "replay",
        wav(talk),
        "--json",
        *configured(command=hook.settings, mqtt=broker.settings),
    )
    with broker.subscription() as received:
        quick = run(*command).stdout
        assert '"state":"alarm"' in quick
        assert (hook.heard("state"), hook.heard("health"), received) == ([], [], [])

        started = time.monotonic()
        assert run(*command, "--realtime").stdout == quick
        assert time.monotonic() - started >= len(talk) / 16000
        eventually(lambda: payloads(received, "availability")[-1] == "offline")
    for told in (hook.heard("state"), payloads(received, "state")):
        assert [each["state"] for each in told][-3:] == ["suspect", "alarm", "unknown"]
        assert all(each["trip"].startswith("replay-") for each in told)


def test_an_output_that_never_worked_is_named(configured, wav, sober):
    options = configured(command={"arguments": ["/no/such/hook"]})
    result = run("replay", wav(sober[:16000]), "--realtime", *options, status=2)
    assert "error: output command: cannot run" in result.stderr
