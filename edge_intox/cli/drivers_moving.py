"""The `drivers` commands that move profiles between the office and the vans."""

import io
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.errors import EdgeIntoxError, ProfileError
from edge_intox.trip_ids import EXCLUSIONS, MAX_EXCLUSIONS_BYTES, opaque_ids
from edge_intox.views.text import counted, print_error, printable

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup
    from edge_intox.profile import Synced

KEPT = " (it has audio here, and the folder's has none)"


@click.command()
@click.argument("name", required=False)
@click.argument("file", type=options.PATH, required=False)
@click.option("--all", "folder", type=options.FOLDER, metavar="FOLDER", help="Everybody's, there.")
@click.option("--no-audio", is_flag=True, help="Small, with no recording, for this network only.")
@options.profiles
@options.model
@options.config
def export(
    name: str | None, file: Path | None, folder: Path | None, no_audio: bool, **places: Any
) -> None:
    """Copy a profile to FILE (NAME.profile), for another car.

    The file holds the person's voice, or with --no-audio their voiceprint.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.profile.names import SUFFIX

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it clears up, as on Ctrl-C
    setup = Setup(**places)
    if name is not None and not folder:
        file = file or Path(setup.store.name(name) + SUFFIX)
        _export(setup, name, file, no_audio=no_audio)
        held = f"{name}'s voiceprint, but no recording"
        if any(each.has_audio for each in setup.store.sessions(name)) and not no_audio:
            held = f"recordings of {name}'s voice"
        click.echo(f"Wrote {printable(str(file))}. It holds {held}.")
    elif folder and name is None:
        count = counted(_export_all(setup, folder, no_audio=no_audio), "profile")
        click.echo(f"Wrote {count} to {printable(str(folder))}.")
    else:
        raise click.UsageError("Give either NAME or --all FOLDER.")
    click.echo("That is biometric data: move it with their consent, and delete it once imported.")


@click.command("import")
@click.argument("file", type=options.PATH)
@click.option("--name", help="The driver's name here; by default, the one in the file.")
@options.add
@options.replace
@options.profiles
@options.model
@options.config
def import_driver(file: Path, name: str | None, add: bool, replace: bool, **places: Any) -> None:
    """Take in a profile that `drivers export` wrote."""
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.protocol import Import
    from edge_intox.profile.archive import MAX_BYTES, Archive, open_archive_file

    mode, setup = options.mode(add, replace), Setup(**places)
    with open_archive_file(file) as content:
        archive = Archive(content, str(file))
        name = name or archive.name or file.stem
        if setup.daemon:  # which has its own model
            content.seek(0)
            upload = content.read(MAX_BYTES + 1)
            setup.daemon.tell(Import(setup.store.name(name), len(upload), mode), upload)
        else:
            learning = archive.history, archive.withdrawn_at
            setup.store.save_all(name, archive.speech(), setup.model, mode, *learning)
    sessions = setup.store.sessions(name)
    speech_s, count = sum(each.speech_s for each in sessions), counted(len(sessions), "session")
    click.echo(f"Imported {name}: {speech_s:.0f} s of speech in {count}.")
    click.echo("If this car has another microphone, enroll once more in it, with --add.")


@click.command()
@click.argument("folder", type=options.PATH)
@options.profiles
@options.model
@options.config
def sync(folder: Path, **places: Any) -> int:
    """Make the profiles match FOLDER: add, update and erase.

    What has been learned here stays, and so does a profile with audio if FOLDER's has none. The
    trips that `fleet exclusions` has listed there are unlearned.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.profile.store import ProfileStore

    setup, results = Setup(**places), Counter[str]()
    if _excluded_trips(setup, folder) and not ProfileStore(folder).names():
        click.echo("The folder holds no profiles, so none was added or erased.")
        return 0
    offered = _offered(folder)
    for name, path in offered.items():
        try:
            result = _synced(setup, name, path)
        except EdgeIntoxError as error:
            print_error(f"{name}: {error}")
            results["failed"] += 1
            continue
        results[result] += 1
        if result != "unchanged":
            click.echo(f"{result:8} {name}" + KEPT * (result == "kept"))
    if results["failed"] == len(offered):
        raise ProfileError(f'no profile in "{folder}" can be used, so nobody was erased.')
    for name in setup.store.names():
        # On a Mac, a name in another letter case is the same file.
        if name in offered or _is_offered(setup, name, offered):
            continue
        try:
            setup.delete(name)
        except EdgeIntoxError as error:
            print_error(f"{name}: {error}")
            results["failed"] += 1
        else:
            results["erased"] += 1
            click.echo(f"{'erased':8} {name}")
    click.echo(", ".join(f"{count} {result}" for result, count in results.items()) + ".")
    return 2 if results["failed"] else 0


def _export(setup: Setup, name: str, path: Path, *, no_audio: bool) -> None:
    from edge_intox.files.private import creating

    content = io.BytesIO()
    if no_audio:
        setup.store.export_without_audio(name, content, setup.model)
    else:
        setup.store.export(name, content)
    try:
        with creating(path) as output:
            output.write(content.getbuffer())
    except OSError as error:
        raise ProfileError(
            f'cannot write "{path}": {error.strerror}. Give another path.'
        ) from error


def _export_all(setup: Setup, folder: Path, *, no_audio: bool) -> int:
    """All or none: `sync` would erase whoever is missing, and keep whoever is left over."""
    from edge_intox.profile.store import ProfileStore

    target, written = ProfileStore(folder), []
    if not (names := setup.store.names()):
        raise ProfileError(f'nobody is enrolled in "{setup.store.folder}", so nothing was written.')
    if target.names():
        raise ProfileError(f'"{folder}" already holds profiles. Give a new or an empty folder.')
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name in names:
            written.append(path := target.path(name))
            _export(setup, name, path, no_audio=no_audio)
    except BaseException:
        for path in written:
            path.unlink(missing_ok=True)
        for each in new_folders:
            with suppress(OSError):
                each.rmdir()
        raise
    return len(written)


def _excluded_trips(setup: Setup, folder: Path) -> bool:
    """It prints the same whether or not this van drove any of them."""
    if not (path := folder / EXCLUSIONS).is_file():
        return False
    with path.open("rb") as file:
        listed = file.read(MAX_EXCLUSIONS_BYTES + 1)
    count = len(opaque_ids(listed))
    setup.store.exclude_trips(listed or b"\n")
    click.echo(f"The fleet keeps {counted(count, 'trip')} out of its learned baselines.")
    return True


def _offered(folder: Path) -> dict[str, Path]:
    from edge_intox.profile.names import SUFFIX
    from edge_intox.profile.store import ProfileStore

    source = ProfileStore(folder)
    if not (offered := {name: source.path(name) for name in source.names()}):
        found = "holds no profiles" if folder.is_dir() else "does not exist"
        raise ProfileError(f'"{folder}" {found}, so nothing was changed. Check the path.')
    # Its driver would be erased for want of it.
    for path in sorted(folder.iterdir()):
        is_meant = path.suffix.lower() == SUFFIX and not path.name.startswith(".")
        if is_meant and path not in offered.values():
            raise ProfileError(f'"{path}" is not named NAME{SUFFIX}, so nothing was changed.')
    return offered


def _synced(setup: Setup, name: str, path: Path) -> Synced:
    from edge_intox.profile.archive import MAX_BYTES, Archive, open_archive_file
    from edge_intox.profile.sync import sync_profile

    try:
        with open_archive_file(path) as content:
            archive = Archive(content, str(path))
            if not setup.daemon:
                return sync_profile(setup.store, name, archive, setup.model)
            content.seek(0)
            return setup.daemon.sync(name, content.read(MAX_BYTES + 1))
    except OSError as error:
        raise ProfileError(f'cannot read "{path}": {error.strerror}.') from error


def _is_offered(setup: Setup, name: str, offered: dict[str, Path]) -> bool:
    alike = (other for other in offered if other.casefold() == name.casefold())
    return any(other not in setup.store.names() and setup.store.has(other) for other in alike)
