import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.audio.media import FORMATS


@pytest.fixture
def saved(tmp_path):
    def save(data, name="trip"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def talk(sober):
    return sober[: 20 * 16000]


@pytest.fixture(scope="session")
def files(talk):
    return {name: make(talk) for name, make in FORMATS.items()}


@pytest.fixture
def piped(tmp_path):
    """A named pipe that gives the data, and then stays open until `hang_up` is set."""

    def pipe(data, hang_up=None):
        def write():
            with path.open("wb", buffering=0) as file:
                file.write(data)
                assert hang_up is None or hang_up.wait(60)

        os.mkfifo(path := tmp_path / "pipe")
        writer.submit(write)
        return path

    with ThreadPoolExecutor() as writer:
        yield pipe
