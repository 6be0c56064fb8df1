"""An enrollment by voice, from the notice to the word that it was stored."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from edge_intox.audio import Block
from edge_intox.errors import EdgeIntoxError, OutputError
from edge_intox.events import Progress
from edge_intox.model.folder import Model
from edge_intox.profile import Mode
from edge_intox.profile.enrollment import Enrollment
from edge_intox.profile.session import Consent
from edge_intox.profile.store import ProfileStore
from edge_intox.spoken.dialogue import Dialogue
from edge_intox.spoken.prompts import Prompt


def enroll_by_voice(
    dialogue: Dialogue,
    source: Iterable[Block],
    store: ProfileStore,
    model: Model,
    name: str,
    mode: Mode,
    *,
    learn: bool,
) -> Iterator[Progress]:
    enrollment, consent = Enrollment(model), Consent.now("spoken")
    try:
        yield from dialogue.lead_enrollment(enrollment, source, learn=learn)
        speech = enrollment.finish("the microphone").guided(consent)
        del enrollment  # and with it a second copy of the speech
        store.save(name, speech, model, mode)
        del speech
        if learn:
            store.set_learning(name, agreed=True)
    except EdgeIntoxError:
        with suppress(OutputError):
            dialogue.say(Prompt.NOT_ENROLLED)
        raise
    with suppress(OutputError):  # it is stored, so it must not be reported as a failure
        dialogue.say(Prompt.ENROLLED)
