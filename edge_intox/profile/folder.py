"""The folder of profiles. They are biometric data, so only their owner can read them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from edge_intox.config import user_folder
from edge_intox.errors import ProfileError, as_path
from edge_intox.files.private import draft_of
from edge_intox.profile.archive import Archive, open_archive_file
from edge_intox.profile.history_file import history_files
from edge_intox.profile.names import SUFFIX, composed, driver_name, driver_of, suggestion


class NoDriverError(ProfileError):
    """The folder has no file of theirs."""


class ProfileFolder:
    """Finds, opens, locks and removes each driver's files."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        folder = folder or user_folder("XDG_DATA_HOME", ".local/share") / "profiles"
        self.folder = as_path(folder, ProfileError)

    def names(self) -> list[str]:
        return list(self.files())

    def files(self) -> dict[str, str]:
        """Each driver's, as a path in text: a thousand `Path`s would take milliseconds."""
        with self._explained("read"):
            found = os.listdir(self.folder) if self.folder.exists() else []  # noqa: PTH208
        # Of two spellings of one name, the composed one counts, as in `path`.
        ordered = sorted(found, key=lambda file: file == composed(file))
        files = {name: f"{self.folder}/{file}" for file in ordered if (name := driver_of(file))}
        return dict(sorted(files.items()))

    def has(self, name: str) -> bool:
        """Ask the file system, since on a Mac "Ana" and "ana" are one file."""
        with self._explained("read"):
            return self.path(name).exists()

    def name(self, typed: str) -> str:
        """The name as profiles have it, however its accents were typed."""
        return driver_name(typed)

    def path(self, name: str) -> Path:
        usual = self.folder / ((name := self.name(name)) + SUFFIX)
        is_usual = name.isascii() or os.path.exists(usual)  # noqa: PTH110 (never raises)
        return usual if is_usual else next(iter(self._files(name)), usual)

    def delete(self, name: str) -> None:
        """Remove all that is kept of a driver, even if it is damaged or was never finished."""
        paths = [self.path(name), *self._files(self.name(name))]
        paths += [kept for path in paths for kept in (draft_of(path), *history_files(path))]
        with self._explained("read"):
            if not any(path.exists(follow_symlinks=False) for path in paths):
                raise self._unknown(name)
        with self._changing():
            for path in paths:
                _remove(path)

    def open(self, name: str) -> IO[bytes]:
        path = self.path(name)
        with self._explained("read"), suppress(FileNotFoundError, NotADirectoryError):
            if path.is_symlink() and not path.exists():
                raise ProfileError(f'"{path}" is a broken link. Mend it, or delete that driver.')
            return open_archive_file(path)
        raise self._unknown(name)

    @contextmanager
    def archive(self, name: str) -> Iterator[Archive]:
        with self.open(name) as file:
            yield Archive(file, str(self.path(name)))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the folder, and explain any failure to write in it."""
        with self._explained("write"):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            yield

    def _files(self, name: str) -> list[Path]:
        """A Mac or an archive may have decomposed the accents in a file's name."""
        if name.isascii():
            return []
        with suppress(OSError):
            found = os.listdir(self.folder)  # noqa: PTH208
            return [self.folder / file for file in sorted(found) if driver_of(file) == name]
        return []

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Lock out other writers, and make the change durable. Readers need no lock."""
        with self.writing():
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield
                os.fsync(folder)
            finally:
                os.close(folder)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ProfileError(
                f'cannot {verb} profiles in "{self.folder}": {error.strerror}. Check that folder.'
            ) from error

    def _unknown(self, name: str) -> NoDriverError:
        enrolled = suggestion(self.name(name), self.names())
        return NoDriverError(
            f'no driver "{name}" in "{self.folder}". {enrolled} Run edge-intox enroll.'
        )


def _remove(path: Path) -> None:
    if not path.is_dir(follow_symlinks=False):
        path.unlink(missing_ok=True)
    elif any(path.iterdir()):
        raise ProfileError(f'"{path}" is a folder with other files in it. Remove it by hand.')
    else:
        path.rmdir()
