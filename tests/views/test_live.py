import io

import pytest
from rich.console import Console

from edge_intox import Detector
from edge_intox.events import Scored, Trouble
from edge_intox.views.live import trip_panel
from edge_intox.views.scripts import SCRIPTS
from tests.support import Terminal, hiss


@pytest.fixture
def panel(model, profile):
    def drawn(audio, title="a microphone", encoding="utf-8"):
        detector, file = Detector(model, profile), io.TextIOWrapper(io.BytesIO(), encoding)
        windows = [None, *(each for each in detector.feed(audio) if isinstance(each, Scored))]
        Console(file=file, width=80).print(trip_panel(title, detector, -30, windows[-1]))
        file.seek(0)
        return file.read()

    return drawn


def marks(text, among):
    (line,) = (line for line in text.splitlines() if "Evidence" in line)
    return "".join(each for each in line if each in among)


def test_the_evidence_stands_on_the_right_side_of_its_thresholds(panel, sober, impaired):
    assert marks(panel(hiss(3)), "●┼") == "┼┼"
    assert marks(panel(sober), "●┼") == "●┼┼"
    assert marks(panel(impaired), "●┼") == "┼┼●"


def test_it_tells_speech_from_noise(panel, sober):
    assert "no speech" in panel(hiss(3))
    assert "dBFS  speech" in panel(sober[: 4 * 16000])


def test_a_name_is_no_markup_and_ascii_is_enough(panel, sober):
    text = panel(sober, "[/bold] \x1b[2J", "ascii")
    assert "[/bold] \\x1b[2J" in text
    assert "O" in marks(text, "O")


def test_ctrl_c_ends_the_demo_with_its_summary():
    with Terminal("demo") as terminal:
        terminal.showing(r"Speaker +demo.*State +baseline")
        terminal.type("\x03")
        status, screen = terminal.ending()
    assert (status, "Result: baseline" in screen, "│" in screen) == (0, True, False)
    assert "learned intoxication from simulation" in screen


@pytest.mark.parametrize("language", SCRIPTS)
def test_each_language_has_all_the_advice(language):
    assert SCRIPTS[language].advice.keys() == set(Trouble)
