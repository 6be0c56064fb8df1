import tempfile
from pathlib import Path

import pytest

from tests.fleet.office import INITDB, POSTGRES, Office, Postgres


@pytest.fixture(scope="session")
def postgres():
    if not (POSTGRES and INITDB):
        pytest.skip("needs postgresql")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        yield server
        server.crash()


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path, tmp_path / "fleet.db")


@pytest.fixture(params=["sqlite", "postgresql"])
def any_office(request, office):
    if request.param == "postgresql":
        office.place = request.getfixturevalue("postgres").emptied()
    return office
