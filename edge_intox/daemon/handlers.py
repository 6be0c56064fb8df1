"""What the daemon does for each request. None of it runs on the audio's thread."""

import os
import select
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import IO

import msgspec
import numpy as np

from edge_intox.audio import Block, Samples
from edge_intox.config import Config, in_language
from edge_intox.daemon import protocol as p
from edge_intox.daemon.control import Connection
from edge_intox.daemon.doctor import diagnose
from edge_intox.daemon.service import Service
from edge_intox.errors import ConfigError, DaemonError, MicrophoneError, ProfileError
from edge_intox.events import Problem, Progress
from edge_intox.model.folder import Model
from edge_intox.outputs.stream import Stream
from edge_intox.profile.archive import MAX_BYTES, Archive
from edge_intox.profile.enrollment import Enrollment
from edge_intox.profile.history import PastTrip
from edge_intox.profile.selection import AIM_SPEECH_S
from edge_intox.profile.session import Consent
from edge_intox.profile.store import ProfileStore
from edge_intox.profile.sync import sync_profile
from edge_intox.spoken.dialogue import Dialogue
from edge_intox.spoken.enrollment import enroll_by_voice
from edge_intox.trip_ids import MAX_EXCLUSIONS_BYTES

CHUNK_BYTES = 1 << 16


def handle(service: Service, request: p.Request, client: Connection) -> None:
    runner, store, model = (
        service.runner,
        service.runner.resources.store,
        service.runner.resources.model,
    )
    match request:
        case p.Follow():
            return _follow(service, client)
        case p.Diagnose():
            for finding in diagnose(service.read_config, lambda _: _recent_audio(service)):
                client.reply(finding)
        case p.CheckDriver():
            return _check(service, request, client)
        case p.Sync(name, size):
            with _uploaded(client, size, store) as file:
                result = sync_profile(store, name, Archive(file, name), model)
            return client.reply(p.SyncResult(result))
        case p.Export(name):
            with store.open(name) as file:
                client.reply(p.Download(os.fstat(file.fileno()).st_size))
                client.socket.sendfile(file)
            return None
        case p.GetHistory(name):
            client.reply(p.Download(len(history := msgspec.json.encode(store.history(name)))))
            return client.socket.sendall(history)
        case p.Reload():
            if refusal := service.reload():
                raise ConfigError(refusal)
        case p.ResetTrip():
            runner.reset()
        case p.NameDriver(name):
            _name_driver(service, name)
        case p.StopTrip():
            runner.stop_ignition()
        case p.StartTrip():
            runner.start_ignition()
        case p.Pause():
            runner.pause()
        case p.Resume():
            runner.resume()
        case p.Enroll():
            _enroll(service, request, client)
        case p.Import(name, size, mode):
            store.require_savable(name, mode)
            with _uploaded(client, size, store) as file:
                archive = Archive(file, name)
                store.save_all(
                    name, archive.speech(), model, mode, archive.history, archive.withdrawn_at
                )
        case p.Delete(name, int(session)):
            store.delete_session(name, session, model)
        case p.Delete(name):
            service.delete(name)
        case p.SetLearning(name, agreed):
            store.set_learning(name, agreed=agreed)
        case p.Learn(name, check_id, PastTrip() as check, is_check=True):
            store.learn_check(name, check_id, check)
        case p.Learn(name, trip_id, trip):
            store.learn(name, trip_id, trip)
        case p.EraseHistory(name):
            service.erase_history(name)
        case p.ExcludeTrips(size):
            with _uploaded(client, size, store) as file:
                file.seek(0)
                store.exclude_trips(file.read(MAX_EXCLUSIONS_BYTES + 1))
            service.reload_history(*runner.resources.profiles)
    if isinstance(request, p.SetLearning | p.Learn | p.EraseHistory):
        service.reload_history(store.name(request.name))
    if isinstance(request, p.Enroll | p.Import | p.Delete):
        service.reload_profiles()
    return client.reply(service.status())


def _follow(service: Service, client: Connection) -> None:
    client.socket.settimeout(None)  # a reader may stall for as long as it likes
    worker = service.publisher.add("follower", Stream(client.socket.sendall))
    hangup = select.poll()
    hangup.register(client.socket, select.POLLHUP)
    hangup.poll()
    service.publisher.retire([worker])


def _name_driver(service: Service, typed: str) -> None:
    """An unknown badge changes nothing, or it would be a way not to be heard."""
    service.reload_profiles()
    runner, name = service.runner, None
    try:
        runner.name_driver(name := runner.resources.store.name(typed))
    except ProfileError:
        runner.report(Problem("unknown_driver", "no profile of that name can be used", name))
        raise


def _enroll(service: Service, request: p.Enroll, client: Connection) -> None:
    """The audio stays in the daemon: the socket gives nobody a way to listen in on the car."""
    runner, name, mode = service.runner, request.name, request.mode
    store, model = runner.resources.store, runner.resources.model
    store.require_savable(name, mode)
    if runner.why_closed:
        raise DaemonError(runner.why_closed)
    with runner.microphone.lent(to_enroll=True) as source:
        if spoken := _spoken(service, request):
            dialogue = Dialogue.configured(spoken)
            runner.microphone.speaker = dialogue.speaker
            steps = enroll_by_voice(dialogue, source, store, model, name, mode, learn=request.learn)
        else:
            steps = _enroll_in_silence(request, source, store, model)
        for progress in steps:
            client.reply(progress)  # fails, and so cancels, once the client has gone


def _enroll_in_silence(
    request: p.Enroll, source: Iterator[Block], store: ProfileStore, model: Model
) -> Iterator[Progress]:
    enrollment, consent = Enrollment(model), Consent.now(request.consent)
    yield from enrollment.listen(source, AIM_SPEECH_S)
    speech = enrollment.finish("the microphone").guided(consent, with_task=request.task)
    del enrollment  # and with it a second copy of the speech
    store.save(request.name, speech, model, request.mode)
    del speech
    if request.learn:
        store.set_learning(request.name, agreed=True)


def _check(service: Service, request: p.CheckDriver, client: Connection) -> None:
    def report(progress: Progress) -> None:
        # A spoken check needs no client, so a script may start one and hang up.
        with suppress(OSError) if request.speak else nullcontext():
            client.reply(progress)

    client.reply(service.check(request.name, _spoken(service, request), report))


def _spoken(service: Service, request: p.Enroll | p.CheckDriver) -> Config | None:
    config = service.runner.resources.config
    return in_language(config, request.language) if request.speak else None


@contextmanager
def _uploaded(client: Connection, size: int, store: ProfileStore) -> Iterator[IO[bytes]]:
    """In a nameless file beside the profiles, since /tmp may be memory."""
    if not 0 < size <= MAX_BYTES:
        raise DaemonError(f"a profile has up to {MAX_BYTES} bytes, and this has {size}.")
    with store.writing(), tempfile.TemporaryFile(dir=store.folder) as file:
        while (left := size - file.tell()) and (
            chunk := client.socket.recv(min(left, CHUNK_BYTES))
        ):
            file.write(chunk)
        yield file


def _recent_audio(service: Service) -> tuple[str, Samples]:
    if not (name := service.microphone.name) or not (blocks := list(service.runner.recent)):
        raise MicrophoneError(f"nothing is being heard: {service.runner.health.detail}")
    return name, np.concatenate(blocks)
