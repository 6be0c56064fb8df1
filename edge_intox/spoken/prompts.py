"""The recordings that the device plays. tools/make_prompts.py has their words."""

from enum import StrEnum, auto
from pathlib import Path

from edge_intox.audio.loudspeaker import Sound
from edge_intox.config import CheckConfig
from edge_intox.errors import OutputError

BUNDLED = Path(__file__).parent
SUFFIXES = (".opus", ".ogg", ".flac", ".wav", ".mp3")
MAX_PROMPT_S = 40


class Prompt(StrEnum):
    """Each is a file's name."""

    CHECK = auto()
    BASELINE = auto()
    REFERRED = auto()
    UNKNOWN = auto()
    NOTICE = auto()
    NOTICE_OF_LEARNING = auto()
    CONSENT = auto()
    FIRST_QUESTION = auto()
    SECOND_QUESTION = auto()
    TASK = auto()
    ENROLLED = auto()
    NOT_ENROLLED = auto()
    KEEP_TALKING = auto()
    TOO_QUIET = auto()
    CLIPPED = auto()
    TOO_NOISY = auto()
    ANOTHER_VOICE = auto()


class Prompts:
    def __init__(self, config: CheckConfig) -> None:
        """All are opened now, so that nobody talks for a minute and then hears no result."""
        self.folder = config.prompts or BUNDLED / config.language
        try:
            files = sorted(self.folder.iterdir())
        except OSError as error:
            raise OutputError(
                f'cannot read prompts in "{self.folder}": {error.strerror}. Check check.prompts.'
            ) from error
        self._files = {f.stem.lower(): f for f in files if f.suffix.lower() in SUFFIXES}
        if missing := [prompt for prompt in Prompt if prompt not in self._files]:
            raise OutputError(
                f'"{self.folder}" lacks the prompts {", ".join(missing)}. Give each as a file of '
                f"that name, ending in one of {' '.join(SUFFIXES)}."
            )
        for prompt in Prompt:
            self.sound(prompt, frames=1)

    def sound(self, prompt: Prompt, frames: int = -1) -> Sound:
        import soundfile  # a daemon that only listens never needs it

        path = self._files[prompt]
        try:
            with soundfile.SoundFile(bytes(path)) as file:
                if not 0 < file.frames <= MAX_PROMPT_S * file.samplerate:
                    raise OutputError(f'prompt "{path}" must last up to {MAX_PROMPT_S} s. Cut it.')
                return Sound(file.read(frames, "int16", always_2d=True)[:, 0], file.samplerate)
        except soundfile.SoundFileError as error:
            raise OutputError(f'cannot read prompt "{path}". Record it again.') from error
