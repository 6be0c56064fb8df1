"""The features that `adapt` learns from: each session as recorded, and over a road."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_intox.audio import Block, Channels, Samples, main_samples
from edge_intox.lab.corpus.sessions import Session, stable_seed, with_a_sober_trip
from edge_intox.lab.features import SessionFeatures, extract
from edge_intox.lab.recorded import as_recorded
from edge_intox.lab.simulator.noise import Noise, looped
from edge_intox.model.folder import Model

# Noise moves the cues, and a quiet corpus cannot show how. So each trip is also heard over a road.
NOISY, ADDED_SNRS_DB = "noisy", (16.0, 8.0)


def speaker_features(
    model: Model, noise: Path | None, own: Sequence[Session]
) -> list[SessionFeatures]:
    rng = np.random.default_rng(stable_seed(own[0].occasion.speaker))
    features: list[SessionFeatures] = []
    for order, session in enumerate(with_a_sober_trip(own)):
        blocks = session.blocks()
        length = sum(len(main_samples(block)) for block in blocks)
        source = session.occasion, order, session.time
        features += as_recorded(model, session, order, blocks)
        for snr_db in ADDED_SNRS_DB:
            road = looped(Noise.load(noise, "train").varied(rng), length, rng)
            mixed = _mixed(blocks, road * np.float32(10 ** (-snr_db / 20)))
            features.append(SessionFeatures(*source, NOISY, snr_db, extract(model, *mixed)))
    return features


def _mixed(blocks: Sequence[Samples | Channels], road: Samples) -> list[Block]:
    """The road is scaled by each channel's own level, so that all have the same SNR."""
    sounds = [_by_channel(block) for block in blocks]
    parts = defaultdict(list)
    for sound in sounds:
        for channel, samples in sound.items():
            parts[channel].append(samples)
    levels = {channel: np.concatenate(each).std() for channel, each in parts.items()}
    end = 0
    for sound in sounds:
        end += len(sound[None])
        for channel, samples in sound.items():
            under = road.take(np.arange(end - len(samples), end), mode="wrap")
            sound[channel] = samples + under * levels[channel]
    peak = max(np.abs(samples).max(initial=1) for sound in sounds for samples in sound.values())
    mixed: list[Block] = []
    for sound in sounds:
        others = {channel: each / peak for channel, each in sound.items() if channel is not None}
        mixed.append(Channels(sound[None] / peak, others) if others else sound[None] / peak)
    return mixed


def _by_channel(block: Samples | Channels) -> dict[int | None, Samples]:
    """The main one is under None."""
    others = block.others.items() if isinstance(block, Channels) else ()
    return dict([(None, main_samples(block)), *others])
