"""Writes a folder of profiles to be timed: `python -m tools.bench.profiles KIND COUNT WAV FOLDER`.

KIND is `plain`; `learned`, with a full history; or `outdated`, for another model.
"""

import shutil
import sys
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from edge_intox import Detector, Enrollment, Model, ProfileStore
from edge_intox.audio.recording import load_recording
from edge_intox.profile.history import MAX_DAYS, MAX_TRIPS_A_DAY
from edge_intox.profile.history_file import history_files


def main(kind: str, count: str, wav: str, folder: str) -> None:
    model, store, audio = Model.load(), ProfileStore(folder), load_recording(wav)
    if kind == "outdated":
        model = model.recalibrated(replace(model.calibration, min_speech_logit=0.0))
    (enrollment := Enrollment(model)).hear([audio])
    store.save("0", enrollment.finish(), model)
    if kind == "learned":
        store.set_learning("0", agreed=True)
        (detector := Detector(model, store.load("0", model))).feed(audio)
        ((_, trip),) = detector.lessons()
        assert trip
        for index in range(MAX_DAYS * MAX_TRIPS_A_DAY):
            time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(index // MAX_TRIPS_A_DAY)
            store.learn("0", str(index), replace(trip, time=time))
    for path in (
        each for each in (store.path("0"), *history_files(store.path("0"))) if each.exists()
    ):
        for index in range(1, int(count)):
            shutil.copy(path, path.with_stem(str(index)))


if __name__ == "__main__":
    main(*sys.argv[1:])
