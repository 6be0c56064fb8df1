import numpy as np
import pytest

from edge_intox import Enrollment
from edge_intox.audio.blocks import in_blocks
from edge_intox.events import Trouble
from tests.support import hiss, silence

FIRST_S = 20


def progress(model, *audio):
    """Four times a second."""
    return list(Enrollment(model).listen(in_blocks(audio, 4000), 90))


def test_good_speech_gets_no_advice(model, parked, speech):
    heard = progress(model, parked)
    assert {each.trouble for each in heard} == {None}
    assert heard[-1].speech_s == pytest.approx(speech.seconds, abs=3.5)


@pytest.mark.parametrize(
    ("spoil", "trouble", "within_s"),
    [
        (lambda x: (x * 30).clip(-1, 1), Trouble.CLIPPED, 2),
        (lambda x: x / 100, Trouble.QUIET, 5),
        (lambda x: silence(15), Trouble.QUIET, 5),
        (lambda x: x + hiss(15, level=x.std()), Trouble.NOISY, 6),
    ],
)
def test_advice_comes_at_once_and_goes_with_its_cause(model, parked, spoil, trouble, within_s):
    before, middle, after = np.split(parked, [FIRST_S * 16000, (FIRST_S + 15) * 16000])
    troubles = [each.trouble for each in progress(model, before, spoil(middle), after)]
    assert FIRST_S <= troubles.index(trouble) / 4 < FIRST_S + within_s
    assert troubles[-1] is None


def test_a_second_voice_is_named_and_brings_no_progress(model, parked, other_sober):
    heard = progress(model, parked, other_sober[: 20 * 16000])[len(parked) // 4000 :]
    assert [each.trouble for each in heard].index(Trouble.ANOTHER_VOICE) / 4 < 10
    assert heard[-1].speech_s <= heard[0].speech_s + 3.5
