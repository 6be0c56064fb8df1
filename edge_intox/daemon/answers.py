"""What the daemon does for each request. Each runs on its caller's thread, beside the audio."""

import os
import select
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
from msgspec.structs import replace

from edge_intox.audio import Samples
from edge_intox.check import Check
from edge_intox.daemon import protocol as p
from edge_intox.daemon.control import Caller
from edge_intox.daemon.doctor import diagnose
from edge_intox.daemon.service import Service
from edge_intox.detector import Detector
from edge_intox.drivers.archive import MAX_BYTES, Archive
from edge_intox.drivers.enrollment import AIM_SPEECH_S, Enrollment
from edge_intox.drivers.store import ProfileStore
from edge_intox.errors import DaemonError, MicrophoneError
from edge_intox.events import State
from edge_intox.outputs.stream import Stream

CHUNK_BYTES = 1 << 16


def answer(service: Service, request: p.Request, caller: Caller) -> None:
    watch, store, model = (
        service.watch,
        service.watch.equipment.store,
        service.watch.equipment.model,
    )
    match request:
        case p.Follow():
            return _follow(service, caller)
        case p.Diagnose():
            for finding in diagnose(service.read_config, lambda _: _recent_audio(service)):
                caller.reply(finding)
        case p.CheckDriver(name):
            return _check(service, name, caller)
        case p.Export(name):
            with store.open(name) as file:
                caller.reply(p.Download(os.fstat(file.fileno()).st_size))
                caller.connection.sendfile(file)
            return None
        case p.ResetTrip():
            watch.reset()
        case p.NameDriver(name):
            service.reload_profiles()
            watch.name_driver(store.path(name).stem)
        case p.Pause():
            watch.pause()
        case p.Resume():
            watch.resume()
        case p.Enroll():
            _enroll(service, request, caller)
        case p.Import(name, size, mode):
            store.check(name, mode)
            with _uploaded(caller, size, store) as file:
                store.save_all(name, Archive(file, name).speech(), model, mode)
        case p.Delete(name):
            store.delete(name)
    if isinstance(request, p.Enroll | p.Import | p.Delete):
        service.reload_profiles()
    return caller.reply(service.status())


def _follow(service: Service, caller: Caller) -> None:
    caller.connection.settimeout(None)  # a reader may stall for as long as it likes
    courier = service.publisher.add("follower", Stream(caller.wfile.write))
    hangup = select.poll()
    hangup.register(caller.connection, select.POLLHUP)
    hangup.poll()
    service.publisher.retire([courier])


def _enroll(service: Service, request: p.Enroll, caller: Caller) -> None:
    """The audio stays in the daemon: the socket gives nobody a way to listen in on the car."""
    store, model = service.watch.equipment.store, service.watch.equipment.model
    store.check(request.name, request.mode)
    enrollment = Enrollment(model)
    with service.watch.lent_microphone(to_enroll=True) as source:
        for progress in enrollment.listen(source, AIM_SPEECH_S):
            caller.reply(progress)  # fails, and so cancels, once the caller has gone
    speech = enrollment.finish("the microphone")
    del enrollment  # and with it a second copy of the speech
    store.save(request.name, speech, model, request.mode)


def _check(service: Service, name: str | None, caller: Caller) -> None:
    """The trip hears the reading too, so a check can sound the outputs and cannot mute them."""
    service.reload_profiles()
    watch, equipment = service.watch, service.watch.equipment
    profiles = [equipment.store.load(name, equipment.model)] if name is not None else None
    everybody = equipment.profiles.values()
    check = Check(Detector(equipment.model, *profiles or everybody, config=equipment.config))
    with watch.lent_microphone(to_enroll=False) as source:
        for progress in check.listen(source):
            caller.reply(progress)
    answer, trip = check.answer(), watch.summary()
    if trip.state is State.ALARM and answer.driver in (None, trip.driver):
        answer = replace(answer, driver=trip.driver, state=trip.state, reasons=trip.reasons)
    caller.reply(answer)


@contextmanager
def _uploaded(caller: Caller, size: int, store: ProfileStore) -> Iterator[IO[bytes]]:
    """In a nameless file beside the profiles, since /tmp may be memory."""
    if not 0 < size <= MAX_BYTES:
        raise DaemonError(f"a profile has up to {MAX_BYTES} bytes, and this has {size}.")
    with store.writing(), tempfile.TemporaryFile(dir=store.folder) as file:
        while chunk := caller.rfile.read(min(size - file.tell(), CHUNK_BYTES)):
            file.write(chunk)
        yield file


def _recent_audio(service: Service) -> tuple[str, Samples]:
    if not (name := service.microphone.name) or not (blocks := list(service.watch.recent)):
        raise MicrophoneError(f"nothing is being heard: {service.watch.health.detail}")
    return name, np.concatenate(blocks)
