"""Tempo and pauses, from labels whose truth is known."""

import math

import numpy as np
import pytest

from edge_intox.features import timing
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.frontend.fbank import WITH_HARMONICS
from edge_intox.frontend.segmenter import Join, speech_windows
from edge_intox.network.frames import F0_BINS, Frames, decode_frames
from tests.support import hiss

FRAMES = 174


def window(*silences, joins=()):
    """A phone takes 80 ms. Each silence is a range of frames of 20 ms."""
    speech = np.ones(FRAMES)
    for start, end in silences:
        speech[start:end] = 0
    frames = Frames(speech, speech, speech / 4, np.full(FRAMES, 12.0))
    return WindowAnalysis(None, WITH_HARMONICS, np.ones((FRAMES, 64)), None, {}, frames, joins)


def test_pauses_change_neither_the_articulation_rate_nor_each_other():
    paused = window((20, 30), (60, 80))
    assert math.exp(timing.log_phone_duration(paused)) == pytest.approx(0.08)
    assert timing.pause_rate(paused) == pytest.approx(100 * 2 / 36)
    assert math.exp(timing.log_pause_length(paused)) == pytest.approx(math.sqrt(0.2 * 0.4))


def test_a_closure_a_long_silence_and_the_windows_ends_are_no_pauses():
    assert window((0, 20), (40, 44), (60, 120), (160, FRAMES)).pauses == []


@pytest.mark.parametrize(("cut_s", "expected"), [(0.5, [0.7]), (2.0, [])])
def test_a_pause_has_its_length_from_before_it_was_cut(cut_s, expected):
    found = window((45, 55), joins=(Join(50 * 320, cut_s),))
    assert [each.seconds for each in found.pauses] == expected


def test_a_window_whose_joins_were_not_kept_has_no_weight_in_pauses():
    old = window((20, 30), joins=None)
    assert (timing.pause_rate_weight(old), timing.pause_length_weight(old)) == (0, 0)


def test_the_segmenter_knows_how_much_it_cut(speech):
    talk = speech.pcm[1] / np.float32(32768)

    def longest_cut_s(gap_s):
        audio = np.concatenate([hiss(1, 1e-3), talk[:32000], hiss(gap_s, 1e-3), talk, talk])
        return max(join.cut_s for join in speech_windows(audio)[0].joins)

    assert longest_cut_s(3) - longest_cut_s(1.5) == pytest.approx(1.5, abs=0.1)


def test_f0_is_read_between_its_bins():
    logits = -((np.arange(F0_BINS)[:, None] - np.array([20.0, 30.4])) ** 2) / 0.8
    assert decode_frames(np.zeros((3, 2)), logits).f0_semitones == pytest.approx(
        [20 * 2 / 3, 30.4 * 2 / 3], abs=0.02
    )
