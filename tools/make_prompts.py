"""Synthesizes the prompts of the spoken check and enrollment.

English is Piper's en_US-ljspeech-medium, from rhasspy/piper-voices, which was trained on the
public-domain LJ Speech data. German is eSpeak NG's own voice (GPL-3.0), which holds no recordings.
"""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge_intox.audio import Samples
from edge_intox.audio.recording import load_recording, write_recording
from edge_intox.spoken.prompts import BUNDLED, Prompt
from edge_intox.views.scripts import ENGLISH, GERMAN
from tools.piper_voice import LJSPEECH, piper_voice

COMPRESSION = 0.94  # about 21 kbit/s
PEAK = 0.7

WORDS: dict[Prompt, tuple[str, str]] = {
    Prompt.CHECK: (
        "Voice check. After the tone, describe what you see around you, until the next tone.",
        "Stimmtest. Beschreiben Sie nach dem Ton, was Sie um sich herum sehen, bis zum nächsten Ton.",
    ),
    Prompt.BASELINE: (
        "Your voice sounded as usual. That is no clearance to drive.",
        "Ihre Stimme klang wie sonst. Das ist keine Freigabe zum Fahren.",
    ),
    Prompt.REFERRED: (
        "Your voice sounded different from usual. Please call the office about a breath test.",
        "Ihre Stimme klang anders als sonst. Bitte rufen Sie wegen eines Atemtests die Zentrale an.",
    ),
    Prompt.UNKNOWN: (
        "Your voice could not be assessed. Please try again, or call the office.",
        "Ihre Stimme ließ sich nicht beurteilen. Versuchen Sie es noch einmal, oder rufen Sie die Zentrale an.",
    ),
    Prompt.NOTICE: (ENGLISH.kept, GERMAN.kept),
    Prompt.NOTICE_OF_LEARNING: (ENGLISH.learned, GERMAN.learned),
    Prompt.CONSENT: (
        "If you agree, answer after the tone, alone and with the radio off. If you do not, say nothing.",
        "Wenn Sie einverstanden sind, antworten Sie nach dem Ton, allein und ohne Radio. Wenn nicht, schweigen Sie.",
    ),
    Prompt.FIRST_QUESTION: (ENGLISH.questions[1], GERMAN.questions[1]),
    Prompt.SECOND_QUESTION: (ENGLISH.questions[2], GERMAN.questions[2]),
    Prompt.TASK: (ENGLISH.task, GERMAN.task),
    Prompt.ENROLLED: (
        "Thank you. Your voice is enrolled.",
        "Danke. Ihr Stimmprofil ist gespeichert.",
    ),
    Prompt.NOT_ENROLLED: (
        "You were not enrolled, and nothing was kept.",
        "Es wurde kein Stimmprofil angelegt, und nichts gespeichert.",
    ),
    Prompt.KEEP_TALKING: ("Please keep talking.", "Bitte sprechen Sie weiter."),
    Prompt.TOO_QUIET: (
        "Please keep talking, a little closer.",
        "Bitte sprechen Sie weiter, etwas näher.",
    ),
    Prompt.CLIPPED: (
        "Please move back from the microphone.",
        "Bitte halten Sie mehr Abstand zum Mikrofon.",
    ),
    Prompt.TOO_NOISY: (
        "Keep talking, with the fan and the radio off.",
        "Sprechen Sie weiter, ohne Lüftung und Radio.",
    ),
    Prompt.ANOTHER_VOICE: ("Only the driver may talk.", "Nur wer fährt, darf sprechen."),
}


def espeak(text: str) -> Samples:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run(["espeak-ng", "-v", "de", "-s", "160", "-w", path, text], check=True)
        return load_recording(path)


def main() -> None:
    voices: dict[str, Callable[[str], Samples]] = {"en": piper_voice(LJSPEECH), "de": espeak}
    for prompt in Prompt:
        for (language, say), text in zip(voices.items(), WORDS[prompt], strict=True):
            (folder := BUNDLED / language).mkdir(exist_ok=True)
            speech = say(text)
            speech *= PEAK / np.abs(speech).max()
            write_recording(folder / f"{prompt}.opus", speech, COMPRESSION)


if __name__ == "__main__":
    main()
