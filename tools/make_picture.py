"""Draws the README's picture: the live view, partway through the demo's impaired trip."""

import io
import re
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from edge_intox import Detector, Enrollment, Model
from edge_intox.audio.blocks import PACED_BLOCK, in_blocks
from edge_intox.audio.level import level_dbfs
from edge_intox.demo.tour import ENROLLMENT, IMPAIRED_TRIP, bundled
from edge_intox.events import Scored, State
from edge_intox.profile.profile import Profile
from edge_intox.views.live import WIDTH, trip_panel

PICTURE = Path(__file__).parents[1] / "docs/live.svg"


def main() -> None:
    model = Model.load()
    (enrollment := Enrollment(model)).hear([bundled(ENROLLMENT)])
    detector = Detector(model, Profile.fit("demo", [enrollment.finish().features(model)], model))
    window = None
    for block in in_blocks([bundled(IMPAIRED_TRIP)], PACED_BLOCK):
        window = next((each for each in detector.feed(block) if isinstance(each, Scored)), window)
        tick = detector.last_tick
        if detector.summary().state is State.ALARM and all(tick.is_speech) and tick.gathered_s > 2:
            break
    console = Console(file=io.StringIO(), record=True, width=WIDTH, color_system="standard")
    console.print(Text("A synthetic voice, with simulated impairment", "dim"))
    console.print(trip_panel("A recording", detector, level_dbfs(block), window))
    picture = console.export_svg(title="edge-intox demo", theme=MONOKAI, unique_id="live")
    PICTURE.write_text(re.sub(r"(?s)@font-face \{.*?\}|<!--.*?-->", "", picture), "utf-8")


if __name__ == "__main__":
    main()
