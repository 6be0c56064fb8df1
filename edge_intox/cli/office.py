"""What every `fleet` command works with."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from edge_intox.cli.settings import settings
from edge_intox.config import state_folder
from edge_intox.errors import extra

if TYPE_CHECKING:
    from edge_intox.fleet.database import Database
    from edge_intox.fleet.names import Names


class Office:
    def __init__(
        self, database: str | None, config: Path | None, model: Path | None = None
    ) -> None:
        self.config = settings(config, model=model)
        self._place = database or state_folder(self.config) / "fleet.db"

    @contextmanager
    def open(self, *, create: bool = False) -> Iterator[Database]:
        """What has expired goes first."""
        with extra("fleet"):
            from edge_intox.fleet.database import Database

            database = Database(self._place, create=create)
        with closing(database):
            database.expire(self.config.fleet.keep_days)
            yield database

    def names(self, database: Database) -> Names:
        from edge_intox.fleet.names import Names
        from edge_intox.outputs.pseudonyms import pseudonym_key

        with database.reading() as connection:
            return Names(connection, pseudonym_key(self.config.privacy))

    @property
    def model_folder(self) -> Path:
        from edge_intox.model.folder import BUNDLED

        return self.config.model or BUNDLED

    def model_version(self) -> str:
        from edge_intox.model.folder import read_spec, version_of

        return version_of(read_spec(self.model_folder))
