import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

from edge_intox import Enrollment, Model, ProfileStore
from edge_intox.config import user_folder
from edge_intox.demo import tour
from edge_intox.outputs.publisher import Publisher
from tests.receivers import MOSQUITTO, Broker, Hook
from tests.support import ROOT, VirtualMicrophone

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# They train, install, or wait for processes and real time. `make test SLOW=1` runs them too.
SLOW = re.compile(
    r"""tests/(
        lab/ | daemon/(?!test_(runner|shift|summaries|trip_file))
        | cli/test_(jobs|memory|microphone)
        | fleet/test_(adapt|collector|report.py::test_the_(demo|intervals))
        | outputs/test_(mqtt|command) | profile/test_without_audio
        | profile/test_(power_cut|sessions) | replay/test_realtime | test_install | test_real_speech
    )""",
    re.VERBOSE,
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW.match(item.nodeid):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def _away_from_home(tmp_path_factory):
    """No test reads or writes the developer's own profiles, configuration or daemon."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        # With a file of the user's, an installed device's is not looked at.
        (folder := user_folder("XDG_CONFIG_HOME", "")).mkdir()
        (folder / "config.yaml").touch()
        yield


@pytest.fixture(scope="session")
def reference_audio():
    folder = Path(os.environ.get("EDGE_INTOX_AUDIO", "")).resolve()
    if not (folder / "speech.csv").exists():
        pytest.skip("needs real speech: set EDGE_INTOX_AUDIO (docs/training.md)")
    return folder


@pytest.fixture(scope="session")
def lab():
    pytest.importorskip("torch", reason="needs torch: run `make lab`")


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(scope="session")
def sober():
    return tour.bundled(tour.SOBER_TRIP)


@pytest.fixture(scope="session")
def impaired():
    return tour.bundled(tour.IMPAIRED_TRIP)


@pytest.fixture(scope="session")
def parked():
    return tour.bundled(tour.ENROLLMENT)


@pytest.fixture(scope="session")
def other_parked():
    """Another woman's synthetic voice. She says what the demo's says, in the same car."""
    return tour.bundled(ROOT / "tests/fixtures/other-parked.opus")


@pytest.fixture(scope="session")
def other_sober():
    return tour.bundled(ROOT / "tests/fixtures/other-sober.opus")


@pytest.fixture(scope="session")
def other_impaired():
    return tour.bundled(ROOT / "tests/fixtures/other-impaired.opus")


def _sober_speech(model, audio):
    enrollment = Enrollment(model)
    enrollment.hear([audio])
    return enrollment.finish()


@pytest.fixture(scope="session")
def speech(model, parked):
    return _sober_speech(model, parked)


@pytest.fixture(scope="session")
def later_speech(model, sober):
    """Another session of the same voice."""
    return _sober_speech(model, sober)


@pytest.fixture(scope="session")
def bea_speech(model, other_parked):
    return _sober_speech(model, other_parked)


@pytest.fixture(scope="session")
def profile(model, speech, tmp_path_factory):
    return ProfileStore(tmp_path_factory.mktemp("profiles")).save("ana", speech, model)


@pytest.fixture
def store(model, speech, tmp_path):
    """A folder in which ana is enrolled."""
    store = ProfileStore(tmp_path / "profiles")
    store.save("ana", speech, model)
    return store


@pytest.fixture
def wav(tmp_path):
    def write(samples, name="trip.wav", rate_hz=16000, subtype="PCM_16"):
        soundfile.write(tmp_path / name, samples, rate_hz, subtype)
        return tmp_path / name

    return write


@pytest.fixture
def microphone(short_folder):
    if sys.platform != "linux" or not all(map(shutil.which, ["pulseaudio", "paplay", "pactl"])):
        pytest.skip("needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2")
    device = VirtualMicrophone(str(short_folder))
    try:
        device.plug_in()
        yield device
    finally:
        device.unplug()


@pytest.fixture
def short_folder():
    """Not pytest's: the path of a socket must be short."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def broker(short_folder):
    if not (MOSQUITTO and shutil.which("openssl")):
        pytest.skip("needs mosquitto and openssl")
    broker = Broker(short_folder)
    try:
        broker.start()
        yield broker
    finally:
        broker.stop()


@pytest.fixture
def publisher():
    publisher = Publisher()
    yield publisher
    publisher.retire(publisher.workers)


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path)
