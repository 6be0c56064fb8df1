"""Guides a person at the microphone, through an enrollment or a check. All goes to stderr."""

import itertools
import random
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from edge_intox.audio import Block
from edge_intox.check import CHECK_SPEECH_S
from edge_intox.events import Progress
from edge_intox.model.folder import Model
from edge_intox.profile import ConsentMethod
from edge_intox.profile.enrollment import Enrollment, SoberSpeech
from edge_intox.profile.selection import AIM_SPEECH_S, TASK_FROM_S
from edge_intox.views.scripts import Script
from edge_intox.views.text import is_terminal, note, printable

Capture = AbstractContextManager[Iterator[Block]]

WIDTH = 76
# The passage takes about this long to read.
PASSAGE_S = 17
# Whoever has brought no more speech for this long has run out of things to say.
PROMPT_AFTER_S = 8
QUESTIONS_BEFORE_THE_TASK = 3
# About 45 s of reading, and they fit in 24 lines.
CHECK_PASSAGES = 3
REPORT_EVERY_S = 10


def ask_consent(script: Script, *, given: bool) -> ConsentMethod | None:
    """Return None if the driver declines."""
    note(_wrapped(script.kept))
    if given:
        return "declared"
    if not sys.stdin.isatty():
        note(_wrapped(script.consent_by_talking))
        return "printed"
    print(script.consent, end=" ", file=sys.stderr, flush=True)
    if not (agrees := sys.stdin.readline().strip().lower() in script.yes):
        note(script.declined)
    return "typed" if agrees else None


def enroll_by_microphone(
    model: Model, microphone: str, capture: Capture, script: Script, aim_s: float
) -> SoberSpeech:
    enrollment = Enrollment(model)
    with capture as source:
        guide_enrollment(f'"{microphone}"', enrollment.listen(source, aim_s), script, aim_s)
    return enrollment.finish(f'microphone "{microphone}"')


def guide_enrollment(
    microphone: str, progress: Iterable[Progress], script: Script, aim_s: float
) -> None:
    prompts = [_wrapped(question, indent=4) for question in script.questions]
    prompts[0] = f"\n{script.answer}\n\n{prompts[0]}"
    # A whole enrollment ends in the spoken check's task, and so has time for fewer questions.
    is_whole = aim_s >= AIM_SPEECH_S
    prompts = prompts[:QUESTIONS_BEFORE_THE_TASK] if is_whole else prompts
    step_s = ((TASK_FROM_S if is_whole else aim_s) - PASSAGE_S) / len(prompts)
    later = [(PASSAGE_S + index * step_s, prompt) for index, prompt in enumerate(prompts)]
    later += [(TASK_FROM_S, _wrapped(script.task, indent=4))] * is_whole
    _guide(microphone, progress, script, aim_s, [script.read, script.passage], later)


def guide_check(microphone: str, progress: Iterable[Progress], script: Script) -> None:
    opening = [script.read_for_check, *random.sample(script.check_passages, CHECK_PASSAGES)]
    _guide(microphone, progress, script, CHECK_SPEECH_S, opening, [])


def follow_voice(progress: Iterable[Progress], script: Script, aim_s: float) -> None:
    """The device does the talking, so there is only the meter to show."""
    with _meter(script, aim_s) as (show, _):
        for now in progress:
            show(now)


def _guide(
    microphone: str,
    progress: Iterable[Progress],
    script: Script,
    aim_s: float,
    opening: Sequence[str],
    later: list[tuple[float, str]],
) -> None:
    """`opening` is an instruction and its passages. Each later prompt is due at so much speech."""
    progress = iter(progress)
    first = list(itertools.islice(progress, 1))  # nobody should read to a dead microphone
    if not first:
        return
    note(f"Listening to {printable(microphone)}.\n\n{_wrapped(opening[0])}")
    for passage in opening[1:]:
        note(f"\n{_wrapped(passage, indent=4)}")
    speech_s, moved_at = 0.0, time.monotonic()
    with _meter(script, aim_s) as (show, say):
        for now in itertools.chain(first, progress):
            if now.speech_s != speech_s:
                speech_s, moved_at = now.speech_s, time.monotonic()
            is_stuck = speech_s and time.monotonic() - moved_at > PROMPT_AFTER_S
            if later and (speech_s >= later[0][0] or is_stuck):
                say(later.pop(0)[1])
                moved_at = time.monotonic()
            show(now)
    note("")


@contextmanager
def _meter(
    script: Script, aim_s: float
) -> Iterator[tuple[Callable[[Progress], None], Callable[[str], None]]]:
    """Yield a way to show the progress, and a way to print above it."""
    if not is_terminal(sys.stderr):
        yield _Lines(script, aim_s).show, note
        return
    from edge_intox.views.live import Screen, talk_meter

    with Screen(sys.stderr) as screen:
        yield lambda now: screen.draw(talk_meter(now, aim_s, script)), screen.say


class _Lines:
    def __init__(self, script: Script, aim_s: float) -> None:
        self._script, self._aim_s = script, aim_s
        self._told = Progress(0.0, 0.0, None)
        self._reported_s = 0.0

    def show(self, now: Progress) -> None:
        if now.trouble and now.trouble != self._told.trouble:
            note(f"! {self._script.advice[now.trouble]}")
        if self._reported_s + REPORT_EVERY_S <= now.speech_s < self._aim_s:
            self._reported_s = now.speech_s
            note(f"({self._script.speech.format(now.speech_s, self._aim_s)})")
        self._told = now


def _wrapped(text: str, indent: int = 0) -> str:
    width = min(shutil.get_terminal_size().columns, WIDTH)
    return textwrap.fill(text, width, initial_indent=" " * indent, subsequent_indent=" " * indent)
