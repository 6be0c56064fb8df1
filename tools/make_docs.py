"""Writes the generated parts of the docs: the tables of figures, and the messages' JSON Schema.

Figures come from models/evaluation/figures.jsonl. A test fails if the docs are behind.
"""

import json
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from edge_intox.events import SCHEMA_VERSION, Message
from edge_intox.lab.markdown import markdown_table
from edge_intox.model.folder import BUNDLED, read_spec

ROOT = Path(__file__).parent.parent
FIGURES, SCHEMA = ROOT / "models/evaluation/figures.jsonl", ROOT / "docs/messages.schema.json"
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- /generated -->)", re.DOTALL)

# A section and a condition of the evaluation.
Row = tuple[str, str]

SOBER = "Sober trips", "all, on another day"
OTHERS = "Other voices"
PASSENGER = OTHERS, "only an impaired passenger speaks"
HARDER, IMPAIRED, CHECK = "Sober trips, made harder", "Impaired trips", "The check"
SPOKEN_CHECK = "The spoken check"
SITTINGS, ERRORS = "The speakers of --sober", "The cues' errors, in sober sds"
LEARNED = "A learned baseline"
LEARNED_SITTINGS = f"{LEARNED}, for the speakers of --sober"
SECOND_SOURCES = "a baby", "a siren", "a song", "the radio"
RATES = "Alarmed", "Referred", "Assessed"
NUMBER = "{value:.2f} ({low:.2f} to {high:.2f})".format_map


@cache
def figures() -> list[dict[str, Any]]:
    return list(map(json.loads, FIGURES.read_text().splitlines()))


def figure(row: Row, measure: str) -> dict[str, Any]:
    (found,) = [
        each
        for each in figures()
        if (each.get("section"), each.get("condition"), each.get("measure")) == (*row, measure)
    ]
    return found


def label(text: str, row: Row) -> str:
    return f"{text} (simulated)" if figure(row, "alarmed")["simulated"] else text


def percent(row: Row, measure: str, *, interval: bool = True) -> str:
    found = figure(row, measure)
    decimals = int(found["value"] < 0.05)
    value, low, high = (f"{100 * found[key]:.{decimals}f}" for key in ("value", "low", "high"))
    return f"{value}%" + f" ({low} to {high})" * interval


def count(row: Row, measure: str) -> str:
    return "{count} of {trips}".format(**figure(row, measure))


def sample() -> str:
    return (
        "There are {speakers} test speakers, with {pairs} pairs of an enrollment and another "
        "session. Each pair is heard at\nfour levels of car noise, which makes {trips} trips. A "
        "session is a LibriSpeech chapter: often, but\nnot always, another day."
    ).format(**figure(SOBER, "alarmed"))


def rates(row: Row, *, interval: bool = True) -> list[str]:
    return [percent(row, each, interval=interval) for each in ("alarmed", "referred", "assessed")]


def headline() -> str:
    rows = {
        "Sober, real speech": SOBER,
        "An impaired passenger talking alone": PASSENGER,
        "The driver, heavily impaired: prosody only": (IMPAIRED, "prosody only, dose 2"),
        "The same, with all effects": (IMPAIRED, "own simulator, dose 2"),
    }
    cells = [[label(text, row), *rates(row, interval=False)] for text, row in rows.items()]
    return f"{sample()}\n\n{markdown_table(['Trips', *RATES], cells)}"


def sober() -> str:
    rows = {
        "In another session": SOBER,
        "An hour of talk": ("Sober trips", "an hour of talk (one session, repeated)"),
        "Another microphone and cabin": (HARDER, "another microphone and cabin"),
        **{f"Over {name}": (HARDER, f"{name}, 10 dB down") for name in SECOND_SOURCES},
        "Acted anger, joy and sadness": (HARDER, "acted moods (neutral enrollment, repeated)"),
        "Lombard speech": (HARDER, "Lombard speech"),
        "One ordinary person's other days": (SITTINGS, "sober, on another day"),
        "Their free talk, enrolled reading": (SITTINGS, "free speech against a read enrollment"),
    }
    cells = [[label(text, row), count(row, "alarmed"), *rates(row)] for text, row in rows.items()]
    return f"{sample()}\n\n{markdown_table(['Sober trips', 'Alarms', *RATES], cells)}"


def impaired() -> str:
    rows = {
        "Prosody only, dose 1": (IMPAIRED, "prosody only, dose 1"),
        "Prosody only, dose 2": (IMPAIRED, "prosody only, dose 2"),
        "The same, in Lombard speech": (IMPAIRED, "prosody only, dose 2, Lombard speech"),
        "The same, in one ordinary person": (SITTINGS, "prosody only, dose 2"),
        "Our own simulator, dose 1": (IMPAIRED, "own simulator, dose 1"),
        "Our own simulator, dose 2": (IMPAIRED, "own simulator, dose 2"),
        "Overlap-add's processing alone": ("Controls", "processing alone: overlap-add at dose 0"),
        "The vocoder's processing alone": ("Controls", "processing alone: the vocoder at dose 0"),
    }
    cells = [
        [label(text, row), *rates(row)[:2], NUMBER(figure(row, "trip AUC"))]
        for text, row in rows.items()
    ]
    for text, row in {
        "An impaired passenger alone": PASSENGER,
        "One who chats with a sober driver": (
            OTHERS,
            "a sober driver chats with an impaired passenger",
        ),
        "The driver, chatting with a sober one": (
            OTHERS,
            "an impaired driver chats with a sober passenger",
        ),
    }.items():
        cells.append([label(text, row), *rates(row)[:2], ""])
    return markdown_table(["Impaired trips", *RATES[:2], "Trip AUC"], cells)


def learning() -> str:
    cells = []
    for who, section in (("Audiobook readers", LEARNED), ("One ordinary person", LEARNED_SITTINGS)):
        for history in ("no learning", "learned from sober trips", "a third of those impaired"):
            sober, lombard, impaired = (
                (section, f"{history}: {name}")
                for name in ("sober", "Lombard speech", "prosody only, dose 2")
            )
            alarms = [percent(row, "alarmed") for row in (lombard, impaired)]
            cells.append([label(f"{who}: {history}", sober), count(sober, "alarmed"), *alarms])
    header = ["Alarms in later trips", "Sober", "Lombard (simulated)", "Dose 2 (simulated)"]
    return markdown_table(header, cells)


def cues() -> str:
    measures = "pitch", "pitch range", "tempo", "pause count", "pause length"
    conditions = "road noise", "another microphone and cabin"
    cells = [
        [
            name[0].upper() + name[1:],
            *(f"{figure((ERRORS, name), each)['value']:.2f}" for each in measures),
        ]
        for name in (*conditions, *(f"{source}, 10 dB down" for source in SECOND_SOURCES))
    ]
    tempo = "Tempo against alignments", "between real sessions"
    return (
        f"{markdown_table(['Error, in sober sds', *map(str.capitalize, measures)], cells)}\n\n"
        f"Against forced alignments, the change in tempo between a speaker's sessions has a slope "
        f"of\n{NUMBER(figure(tempo, 'slope'))} and a correlation of {NUMBER(figure(tempo, 'r'))}."
    )


def speakers() -> str:
    cells = []
    for size in (5, 50):
        own, other = (
            ("Picking the profile", f"among {size}, the driver {state}")
            for state in ("enrolled", "not enrolled")
        )
        cells.append([str(size), percent(own, "right"), percent(other, "wrong")])
    return markdown_table(["Profiles", "The driver is found", "A stranger is taken for one"], cells)


def named() -> str:
    cells = [
        [str(size)]
        + [
            f"{count(row, 'assessed')}, or {percent(row, 'assessed')}"
            for who in ("the driver", "a colleague")
            for row in [("A named driver", f"among {size}, {who} talks")]
        ]
        for size in (2, 350)
    ]
    added = [
        [text, f"{count(row, 'accepted')}, or {percent(row, 'accepted')}"]
        for text, row in (
            ("The owner's", ("Adding a session", "the owner's")),
            ("Somebody else's", ("Adding a session", "somebody else's")),
        )
    ]
    header = ["Profiles", "A named driver is assessed", "A colleague passes for them"]
    tables = markdown_table(header, cells), markdown_table(["A session", "`--add` takes it"], added)
    return "\n\n".join(tables)


def check() -> str:
    dose_2 = "prosody only, dose 2, parked"
    rows = {
        "Sober, parked": (CHECK, "sober, parked"),
        "Sober, in road noise": (CHECK, "sober, in road noise"),
        "Prosody only, dose 1, parked": (CHECK, "prosody only, dose 1, parked"),
        "Prosody only, dose 2, parked": (CHECK, dose_2),
        "Our own simulator, dose 2, in road noise": (CHECK, "own simulator, dose 2, in road noise"),
        "Against the task alone: sober, parked": (SPOKEN_CHECK, "sober, parked"),
        "Against the task alone: prosody only, dose 2, parked": (SPOKEN_CHECK, dose_2),
    }
    cells = [
        [
            label(text, row),
            count(row, "alarmed"),
            *(percent(row, measure) for measure in ("referred", "assessed")),
        ]
        for text, row in rows.items()
    ]
    return markdown_table(["Checks", "`alarm`", "`suspect` or `alarm`", "Assessed"], cells)


def shifts() -> str:
    row = "Sober shifts", "a spoken check, then talk"
    measures = {
        "`suspect` or `alarm`, in the summary of the check or of the trip": "referred in a summary",
        "`suspect` or `alarm` at any time": "ever referred",
        "`alarm` at any time": "ever alarmed",
    }
    minutes = figure(row, "median speech")["value"] / 60
    title = f"Sober shifts: a check, and {minutes:.0f} minutes of speech in all"
    return markdown_table([title, "Share"], [[k, percent(row, v)] for k, v in measures.items()])


def training() -> str:
    spec = read_spec(BUNDLED)
    return (
        "It was trained for {steps:,} steps on {training_speakers} sober speakers. "
        "Its thresholds were set on other speakers,\nfor alarms in {rate:.0%} of sober trips.\n"
        "So few speakers support only a bound: at most {bound:.1%}, with 95% confidence."
    ).format(
        **spec.provenance,
        rate=spec.calibration.thresholds.target_rate,
        bound=spec.calibration.thresholds.false_alarm_rate,
    )


BLOCKS: dict[str, Callable[[], str]] = {
    each.__name__: each
    for each in (
        headline,
        sober,
        impaired,
        learning,
        cues,
        speakers,
        named,
        check,
        shifts,
        training,
    )
}


def schema() -> str:
    about = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The messages of edge-intox, version {SCHEMA_VERSION}",
    }
    return json.dumps(about | msgspec.json.schema(Message), indent=1) + "\n"


def generated() -> dict[Path, str]:
    """What each file should hold."""
    pages = [ROOT / "README.md", ROOT / "models/README.md", *ROOT.glob("docs/*.md")]
    texts = {
        page: BLOCK.sub(lambda m: f"{m[1]}{BLOCKS[m[2]]()}\n{m[3]}", page.read_text())
        for page in pages
    }
    return texts | {SCHEMA: schema()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
