import json
import os
import subprocess
import sys

import numpy as np

from tests.receivers import payloads

# The daemon as the command puts it together, but for the microphone, which cannot be hurried.
A_DAY = """
import itertools, json, pathlib, random, sys
import edge_intox.cli, numpy as np
from edge_intox.audio.portaudio import look_again
from edge_intox.config import load_config
from edge_intox.daemon.handlers import handle
from edge_intox.daemon.control import claimed, serving
from edge_intox.daemon.protocol import run_folder, socket_path
from edge_intox.daemon.recovery import Closed
from edge_intox.daemon.service import Service

def memory_mib(field):
    lines = pathlib.Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

def talk(path):
    with open(path, "rb") as file:
        while block := file.read(4 * 12000):
            yield np.frombuffer(block, np.float32)

def hour(path):
    rng = random.Random(0)  # numpy.random would add megabytes that the daemon never loads
    road = np.fromiter((rng.gauss(0, 0.003) for _ in range(36000)), np.float32).reshape(3, -1)
    service.runner.reset()
    yield from itertools.chain.from_iterable(map(talk, [path] * 3))
    for _ in range(30):
        look_again()
        yield Closed(2, "unplugged")
    while service.status().t < 3600 * (len(memory) + 1):
        yield from itertools.islice(itertools.cycle(road), 80)
    memory.append(memory_mib("VmRSS"))

config, memory = load_config(pathlib.Path(sys.argv[1])), []
with claimed(run_folder(config)):
    service = Service(lambda: config, config, as_json=False)
    with serving(socket_path(config), lambda *call: handle(service, *call)):
        service.run(block for _ in range(24) for block in hour(sys.argv[2]))
print(json.dumps([service.status().t, service.status().windows, memory, memory_mib("VmHWM")]))
"""


def test_a_day_of_audio_takes_flat_memory_under_90_mib(
    daemon, store, broker, hook, sober, impaired, tmp_path
):
    np.append(impaired, sober).tofile(tmp_path / "talk")
    outputs = {"mqtt": broker.settings, "command": hook.settings}
    daemon.configure(profiles=str(store.folder), outputs=outputs)
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with broker.subscription() as received:
        command = [sys.executable, "-c", A_DAY, daemon.config, tmp_path / "talk"]
        result = subprocess.run(command, capture_output=True, text=True, env=env)
    assert result.returncode == 0, result.stderr
    seconds, windows, hourly_mib, peak_mib = json.loads(result.stdout)
    assert (seconds // 3600, windows > 2400) == (24, True)
    assert len({state["trip"] for state in payloads(received, "state")}) == 25
    # One reading can lie 1 MiB above its neighbours. A leak would raise the lowest too.
    assert min(hourly_mib[-5:]) - min(hourly_mib[3:8]) < 0.8
    assert peak_mib < 90
