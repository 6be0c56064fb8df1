import subprocess
import sys

# A process of its own, since forking one that has threads is not safe.
KILLER = """
import dataclasses, os, random, signal, sys, time
from edge_intox import Model, ProfileStore

model, store = Model.load(), ProfileStore(sys.argv[1])
(speech,) = store._speech("ana")
versions, files = [], []
for part in slice(0, 2), slice(2, 5):
    fields = {name: getattr(speech, name)[part] for name in ("pcm", "snr_db", "joins")}
    versions.append(dataclasses.replace(speech, **fields))
    started = time.monotonic()
    store.save("ana", versions[-1], model, "replace")
    duration_s = time.monotonic() - started
    files.append(store.path("ana").read_bytes())

rng, now = random.Random(0), 1
for _ in range(200):
    if not (writer := os.fork()):
        for turn in range(1, 1000):
            store.save("ana", versions[(now + turn) % 2], model, "replace")
    time.sleep(rng.uniform(0, 2 * duration_s))
    os.kill(writer, signal.SIGKILL)
    os.waitpid(writer, 0)
    before, now = now, files.index(store.path("ana").read_bytes())
    assert store.names() == ["ana"] and store.load("ana", model).windows == len(versions[now].pcm)
    print("new" if now != before else "old", len(os.listdir(store.folder)) > 1)
"""


def test_a_kill_at_any_point_leaves_the_old_or_the_new_profile_whole(store):
    result = subprocess.run(
        [sys.executable, "-c", KILLER, store.folder], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    survivors, mid_write = zip(*map(str.split, result.stdout.splitlines()), strict=True)
    assert (len(survivors), set(survivors)) == (200, {"old", "new"})
    assert mid_write.count("True") > 20
