"""Opens the fleet's database, in SQLite or PostgreSQL."""

import hmac
import secrets
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import URL, Connection, Table
from sqlalchemy.dialects.sqlite import Insert

from edge_intox.errors import FleetError
from edge_intox.files.private import create_private, make_folder
from edge_intox.fleet import tables
from edge_intox.fleet.tables import settings

# How long to wait for another command that is writing, and for a server.
BUSY_TIMEOUT_S, CONNECT_TIMEOUT_S = 120, 10
# Without `fleet.keep_days`. It counts from when a record was stored, so old recordings stay too.
DEFAULT_KEEP_DAYS = 730
# Well within the parameters that either database takes in one statement.
IDS_PER_QUERY = 5000


class Database:
    def __init__(self, place: str | Path, *, create: bool = False) -> None:
        url = _url(str(place))
        self._file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = str(self._file or url.set(drivername="postgresql", query={}))  # no password
        if self._file and not self._file.exists():
            if not create:
                raise self._missing()
            make_folder(self._file.parent)
            with suppress(FileExistsError):
                create_private(self._file).close()
        patience = (
            {"timeout": BUSY_TIMEOUT_S} if self._file else {"connect_timeout": CONNECT_TIMEOUT_S}
        )
        self._engine = sql.create_engine(url, connect_args=patience, hide_parameters=True)
        if self._file:
            sql.event.listen(self._engine, "connect", _set_up_sqlite)
        self._secret = self._prepare(create).encode()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise FleetError(f'cannot use "{self.name}": {cause}. Check --database.') from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Its first statement makes other writers wait, in both databases."""
        with self.reading() as connection, connection.begin():
            lock = settings.update().where(settings.c.key == "schema")
            connection.execute(lock.values(value=settings.c.value))
            yield connection

    def digest(self, *parts: str) -> str:
        """Without this database's secret, nobody can foresee it."""
        return hmac.digest(self._secret, "\0".join(parts).encode(), "sha256").hex()

    def expire(self, keep_days: int | None) -> None:
        """The last `keep_days` that was set holds, also for a command with no configuration."""
        with self.writing() as connection:
            if keep_days:
                remember(connection, "keep_days", str(keep_days))
            days = setting(connection, "keep_days")
            oldest = time.time() - int(days or DEFAULT_KEEP_DAYS) * tables.DAY_S
            for table in tables.EXPIRING:
                expired = table.delete().where(table.c.seen < oldest)
                connection.execute(expired if days else expired.where(table.c.stored < oldest))

    def scrub(self) -> None:
        """Rewrite the files, so that what was deleted is not left in a free page or in the log."""
        with self.reading() as connection:
            run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
            if not self._file:
                run(f"VACUUM (FULL, ANALYZE) {', '.join(tables.metadata.tables)}")
                return
            run("VACUUM")
            if run("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise FleetError(
                    f'another program is reading "{self.name}", so its log still holds what was '
                    "erased. Close that program, and run this again."
                )

    def _prepare(self, create: bool) -> str:
        with self.reading() as connection:
            is_new = not sql.inspect(connection).has_table(settings.name)
            self._keep_private()
            if is_new and not create:
                raise self._missing()
            if is_new or not setting(connection, "schema"):
                if self._file:  # so that a report never holds up the collector
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                tables.metadata.create_all(connection)
                first = {"schema": str(tables.VERSION), "secret": secrets.token_hex()}
                rows = [{"key": key, "value": value} for key, value in first.items()]
                connection.execute(insert(connection, settings).on_conflict_do_nothing(), rows)
                connection.commit()
            if (version := setting(connection, "schema")) != str(tables.VERSION):
                raise FleetError(
                    f'"{self.name}" has schema {version}, and this release reads up to '
                    f"{tables.VERSION}. Upgrade edge-intox."
                )
            return setting(connection, "secret") or ""

    def _keep_private(self) -> None:
        """Somebody may have made the file beforehand, or restored it from a backup."""
        for suffix in ("", "-wal", "-shm") if self._file else ():
            with suppress(FileNotFoundError, PermissionError):
                Path(f"{self._file}{suffix}").chmod(0o600)

    def _missing(self) -> FleetError:
        return FleetError(
            f'there is no fleet in "{self.name}". Give --database, or begin one with '
            "edge-intox fleet collect."
        )


def insert(connection: Connection, table: Table) -> Insert:
    """Both dialects have the same clauses for a conflict."""
    statement: Insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(
        table
    )
    return statement


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        statement = insert(connection, table)
        values = {
            each.name: statement.excluded[each.name] for each in table.c if not each.primary_key
        }
        connection.execute(statement.on_conflict_do_update(table.primary_key, set_=values), rows)


def delete_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """By their primary keys."""
    if rows:
        is_same = (column == sql.bindparam(column.name) for column in table.primary_key)
        connection.execute(table.delete().where(*is_same), rows)


def setting(connection: Connection, key: str) -> str | None:
    value: str | None = connection.scalar(sql.select(settings.c.value).where(settings.c.key == key))
    return value


def remember(connection: Connection, key: str, value: str) -> None:
    upsert(connection, settings, [{"key": key, "value": value}])


def _url(place: str) -> URL:
    if "://" not in place:
        return URL.create("sqlite", database=str(Path(place).expanduser().absolute()))
    with suppress(sql.exc.ArgumentError, ValueError):
        url = sql.make_url(place)
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database:
            return _url(url.database)
    raise FleetError(  # without the URL, which may hold a password
        "--database is neither a file's path nor a URL like postgresql://USER@HOST/NAME. In a "
        "password, write @ as %40."
    )


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
    connection.execute("PRAGMA secure_delete = ON")
    # Trips have random ids, so each touches pages all over the file. Both of these are 64 MiB.
    connection.execute("PRAGMA cache_size = -65536")
    connection.execute("PRAGMA wal_autocheckpoint = 16384")
