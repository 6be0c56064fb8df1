"""Writes a synthetic pilot's files to be timed: `python -m tools.bench.pilot VANS FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_intox import Model
from edge_intox.fleet.synthetic import Pilot

DAYS = 30


def main(vans: str, folder: str) -> None:
    """Its drivers talk faster than they read, and drinking lowers their voices."""
    calibration = (model := Model.load()).calibration
    faster = calibration.sober.bias - 0.15 * np.equal(calibration.cues, "log_phone_duration")
    sober = replace(calibration.sober, bias=faster.tolist())
    lower = -3.0 * np.equal(calibration.cues, "f0")
    pilot = Pilot(model.recalibrated(replace(calibration, sober=sober)), int(vans), DAYS, lower)
    Path(folder, "messages.jsonl").write_bytes(b"".join(pilot.lines()))
    pilot.write_log(Path(folder, "tests.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
