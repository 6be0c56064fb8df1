"""What the daemon does for each request. None of it runs on the audio's thread."""

import os
import select
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_intox.audio import Samples
from edge_intox.check import Check
from edge_intox.daemon import protocol as p
from edge_intox.daemon.control import Connection
from edge_intox.daemon.doctor import diagnose
from edge_intox.daemon.service import Service
from edge_intox.detector import Detector
from edge_intox.errors import ConfigError, DaemonError, MicrophoneError
from edge_intox.events import State
from edge_intox.outputs.stream import Stream
from edge_intox.profile.archive import MAX_BYTES, Archive
from edge_intox.profile.enrollment import Enrollment
from edge_intox.profile.selection import AIM_SPEECH_S
from edge_intox.profile.store import ProfileStore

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
        case p.CheckDriver(name):
            return _check(service, name, client)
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
            service.reload_profiles()
            runner.name_driver(store.name(name))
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
                store.save_all(name, archive.speech(), model, mode, archive.history)
        case p.Delete(name, int(session)):
            store.delete_session(name, session, model)
        case p.Delete(name):
            store.delete(name)
            service.reload_profiles(deleted=store.name(name))
        case p.SetLearning(name, agreed):
            store.set_learning(name, agreed=agreed)
        case p.Learn(name, trip_id, trip):
            store.learn(name, trip_id, trip)
        case p.EraseHistory(name):
            store.erase_history(name)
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


def _enroll(service: Service, request: p.Enroll, client: Connection) -> None:
    """The audio stays in the daemon: the socket gives nobody a way to listen in on the car."""
    store, model = service.runner.resources.store, service.runner.resources.model
    store.require_savable(request.name, request.mode)
    enrollment = Enrollment(model)
    with service.runner.shared_microphone(to_enroll=True) as source:
        for progress in enrollment.listen(source, AIM_SPEECH_S):
            client.reply(progress)  # fails, and so cancels, once the client has gone
    speech = enrollment.finish("the microphone")
    del enrollment  # and with it a second copy of the speech
    store.save(request.name, speech, model, request.mode)


def _check(service: Service, name: str | None, client: Connection) -> None:
    """The trip hears the reading too, so a check can sound the outputs and cannot mute them."""
    service.reload_profiles()
    runner, resources = service.runner, service.runner.resources
    if name is not None and resources.store.name(name) not in resources.profiles:
        resources.store.load(name, resources.model)  # raises why not
    profiles = resources.profiles.values()
    check = Check(Detector(resources.model, *profiles, driver=name, config=resources.config))
    with runner.shared_microphone(to_enroll=False) as source:
        for progress in check.listen(source):
            client.reply(progress)
    answer, trip = check.answer(), runner.summary()
    if trip.state is State.ALARM and answer.driver in (None, trip.driver):
        answer = replace(answer, driver=trip.driver, state=trip.state)
        answer = replace(answer, reasons=trip.reasons, reason_codes=trip.reason_codes)
    client.reply(answer)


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
