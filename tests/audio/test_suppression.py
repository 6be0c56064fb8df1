"""A raw channel is heard beside its noise-suppressed copy, and a better microphone still wins."""

import av
import numpy as np
import pytest
import soxr
from scipy.signal import istft, stft

from edge_intox import Converter
from edge_intox.events import State
from tests.support import trip


def noise(seed, like, snr_db):
    scale = like.std() * 10 ** (-snr_db / 20)
    return np.random.default_rng(seed).normal(0, scale, len(like)).astype(np.float32)


def through_ffmpeg(samples, name, settings):
    graph = av.filter.Graph()
    source = graph.add_abuffer(format="flt", sample_rate=16000, layout="mono")
    rest = graph.add(name, settings), graph.add("aformat", "flt"), graph.add("abuffersink")
    graph.link_nodes(source, *rest).configure()
    frame = av.AudioFrame.from_ndarray(np.pad(samples, (0, 16000))[None], "flt", "mono")
    frame.sample_rate, frame.pts = 16000, 0
    graph.push(frame)
    parts = []
    while sum(map(len, parts)) < len(samples):
        parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate(parts)[: len(samples)]


def spectral_subtraction(samples):
    spectra = stft(samples, nperseg=512)[2]
    power = np.abs(spectra) ** 2
    gains = np.sqrt(np.maximum(1 - 3 * np.quantile(power, 0.45, axis=1)[:, None] / power, 0.01))
    return istft(spectra * gains)[1][: len(samples)]


SUPPRESSORS = {
    "gate": lambda x: through_ffmpeg(x, "agate", f"threshold={x.std() / 2}:ratio=20:release=50"),
    "denoiser": lambda x: through_ffmpeg(x, "afftdn", "noise_reduction=20:noise_floor=-35"),
    "subtraction": spectral_subtraction,
    "louder, inverted and late": lambda x: -4 * np.roll(spectral_subtraction(x), 1111),
}


@pytest.fixture(scope="module")
def clean(impaired):
    return 0.04 * impaired[: 60 * 16000] / impaired.std()


@pytest.fixture(scope="module")
def raw(clean):
    return clean + noise(0, clean, 18)


def is_heard_alone(channel, channels, rate_hz):
    """After the first ten seconds."""
    audio = soxr.resample(np.column_stack(channels)[: 25 * 16000], 16000, rate_hz)
    converter = Converter(rate_hz, len(channels))
    converter.split(audio[: 10 * rate_hz])
    (block,) = converter.split(audio[10 * rate_hz :], last=True)
    return np.corrcoef(block[-200_000:], channel[25 * 16000 - 200_000 : 25 * 16000])[0, 1] > 0.998


@pytest.mark.parametrize(("order", "rate_hz"), [(1, 16000), (-1, 48000)])
@pytest.mark.parametrize("kind", SUPPRESSORS)
def test_the_raw_channel_is_heard_beside_a_suppressed_one(raw, kind, order, rate_hz):
    assert is_heard_alone(raw, [SUPPRESSORS[kind](raw), raw][::order], rate_hz)


@pytest.mark.parametrize(("order", "rate_hz"), [(1, 16000), (-1, 48000)])
@pytest.mark.parametrize(("seed", "snr_db"), [(1, 30), (0, 26)], ids=["its own", "the same noise"])
def test_a_better_microphone_is_no_suppressor(clean, raw, seed, snr_db, order, rate_hz):
    better = clean + noise(seed, clean, snr_db)
    assert is_heard_alone(better, [2 * raw, better][::order], rate_hz)


def test_an_array_s_processed_channel_does_not_hide_an_alarm(model, profile, clean, raw):
    processed = SUPPRESSORS["louder, inverted and late"](raw)
    array = np.column_stack([processed, raw, *(clean + noise(i, clean, 18) for i in (1, 2, 3))])
    assert trip(model, [profile], processed)[1].state != State.ALARM
    blocks = Converter(16000, 5).split(array, last=True)
    assert trip(model, [profile], *blocks)[1].state == State.ALARM
