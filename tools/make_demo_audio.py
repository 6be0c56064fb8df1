"""Synthesizes a parked recording, a sober trip and an impaired trip, in one of two women's voices.

`demo` is the demo's: Piper's en_US-ljspeech-medium, which was trained on the public-domain LJ Speech
data. `other` is the tests' second speaker: Piper's en_GB-cori-high, which was trained on
public-domain LibriVox recordings. Both are from rhasspy/piper-voices.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_intox.audio.recording import write_recording
from edge_intox.demo.tour import DOSE, ENROLLMENT, IMPAIRED_TRIP, SOBER_TRIP
from edge_intox.lab.simulator.cabin import PARKED_SNR_DB, drive
from edge_intox.lab.simulator.effects import Effects, typical_alcohol
from edge_intox.lab.simulator.noise import road_noise
from edge_intox.lab.simulator.vocoder import Voice
from tools.piper_voice import LJSPEECH, piper_voice


class Speaker(NamedTuple):
    voice: str
    compression: float
    parked: Path
    sober: Path
    impaired: Path


FIXTURES = Path(__file__).parent.parent / "tests/fixtures"
SPEAKERS = {
    "demo": Speaker(
        LJSPEECH,
        0.925,  # about 25 kbit/s
        ENROLLMENT,
        SOBER_TRIP,
        IMPAIRED_TRIP,
    ),
    "other": Speaker(
        "en/en_GB/cori/high/en_GB-cori-high.onnx",
        0.94,  # about 21 kbit/s
        FIXTURES / "other-parked.opus",
        FIXTURES / "other-sober.opus",
        FIXTURES / "other-impaired.opus",
    ),
}
DRIVING_SNR_DB = 15

PARKED = """\
I usually leave the depot at a quarter to seven, before the ring road fills up with school traffic.
The first stop is the bakery on Mill Street, where they always have the back door open for me.
After that I cross the river, and work my way north through the industrial estate.
On Tuesdays there is a pallet of paper for the print shop, and that one needs the tail lift.
I like to have my lunch by the reservoir, if the weather allows it and the morning has gone well.
Last summer we drove all the way to the coast, and stayed in a little house behind the dunes.
The children spent every day in the water, while I finally finished a very long book about bridges.
My sister keeps telling me to learn Italian, but so far I can only order coffee and ask for the bill.
In winter I carry a shovel, two blankets and a flask of tea, because the hill road is never cleared.
The new van is much quieter than the old one, although the mirrors take some getting used to.
When I get home I water the tomatoes, feed the cat, and try not to look at my phone for an hour.
"""

DRIVING = """\
Hello, it's me. I have just left the warehouse, so I should be with you in about forty minutes.
There were road works at the second junction this morning, so I think I will go round by the station.
Could you have a look in the fridge, and tell me whether we still have any butter and eggs?
No, don't worry about that, I can easily stop at the shop next to the petrol station on my way.
The meeting went on much longer than anyone expected, and in the end nothing at all was decided.
They want to change the rota again from next month, which would give me every other Friday off.
If that really happens, we could visit your parents for a long weekend before the clocks go back.
It has started to rain a little here, but the traffic is moving and the motorway looks fairly clear.
Remind me to ring the garage tomorrow, because that noise from the front wheel has come back.
I also promised to return the ladder to the neighbours, and I have been forgetting it since March.
We could have the rest of the soup tonight, with some bread and cheese, if that is enough for you.
All right, I am coming up to the big roundabout now, so I will talk to you when I get there.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speaker", nargs="?", choices=SPEAKERS, default="demo")
    speaker = SPEAKERS[parser.parse_args().speaker]
    say = piper_voice(speaker.voice)
    rng = np.random.default_rng(0)
    parked = drive([say(line) for line in PARKED.splitlines()], road_noise(rng), PARKED_SNR_DB, rng)
    write_recording(speaker.parked, parked, speaker.compression)
    # Both trips pass through the vocoder, so only the effects differ between them.
    voice, road = Voice(say(line) for line in DRIVING.splitlines()), road_noise(rng)
    for path, effects in ((speaker.sober, Effects()), (speaker.impaired, typical_alcohol(DOSE))):
        trip = drive(voice.render(effects, rng), road, DRIVING_SNR_DB, rng)
        write_recording(path, trip, speaker.compression)


if __name__ == "__main__":
    main()
