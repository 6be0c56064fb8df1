"""Speaker verification, on embeddings whose true cosines are known."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from edge_intox.events import Skip
from edge_intox.model.calibration import Verification
from edge_intox.network.head import length_normalized
from edge_intox.profile.profile import Voiceprint
from edge_intox.speaker.verification import SpeakerVerifier

AXES = np.eye(128, dtype=np.float32)
THRESHOLDS = Verification(0.3, -1, -1, same_speaker=0.1, score_std=0.07, coherence=0.5)


@pytest.fixture(scope="module")
def talk(model, speech):
    """Windows in a voice, with noise that leaves them a cosine of `coherence` with each other."""
    window = speech.features(model).windows[0]

    def windows(voice, coherence=0.5):
        for noise in np.random.default_rng(0).normal(0, 128**-0.5, (30, 128)):
            embedding = length_normalized(coherence**0.5 * voice + (1 - coherence) ** 0.5 * noise)
            yield dataclasses.replace(window, speaker_embedding=embedding, thirds=[], utterances=[])

    return windows


def enrolled(count):
    return [Voiceprint(str(place), "", AXES[place], 20.0, 0.0) for place in range(count)]


def voice_with(cosine):
    """Against the first profile. The rest of it lies along the last axis."""
    return cosine * AXES[0] + (1 - cosine**2) ** 0.5 * AXES[-1]


def last_score(thresholds, windows):
    verifier = SpeakerVerifier(enrolled(1), thresholds)
    return [verifier.score(window) for window in windows][-1].cluster.scores[0]


@pytest.mark.parametrize("coherence", [0.3, 0.5, 0.8])
def test_a_voice_scores_the_same_in_any_noise(talk, coherence):
    score = last_score(THRESHOLDS, talk(voice_with(0.7), coherence))
    assert score == pytest.approx(0.7 * 0.5**0.5, abs=0.03)


def test_a_model_without_a_coherence_scores_the_plain_mean(talk):
    windows = list(talk(voice_with(0.7), 0.8))
    mean = np.mean([window.speaker_embedding[0] for window in windows])
    assert last_score(replace(THRESHOLDS, coherence=0), windows) == pytest.approx(mean)


def test_a_trip_is_compensated_for_its_session(talk):
    compensating = replace(THRESHOLDS, nuisance=[AXES[-1].tolist()])
    plain, compensated = (last_score(e, talk(voice_with(0.7))) for e in (THRESHOLDS, compensating))
    assert (plain, compensated) == pytest.approx((0.7 * 0.5**0.5, 0.5**0.5), abs=0.03)


@pytest.mark.parametrize(("profiles", "is_taken"), [(2, True), (10, False)])
def test_among_more_profiles_a_faint_likeness_is_not_enough(talk, profiles, is_taken):
    windows = list(talk(voice_with(0.48)))
    voices = [dataclasses.replace(e, narrowness=windows[0].narrowness) for e in enrolled(profiles)]
    verifier = SpeakerVerifier(voices, replace(THRESHOLDS, few_profiles=2))
    *_, last = map(verifier.identify, windows)
    assert last is (voices[0] if is_taken else Skip.ANOTHER_SPEAKER)
