"""Text to speech, with a voice from rhasspy/piper-voices."""

import os
from collections.abc import Callable

import numpy as np
import soxr

from edge_intox.audio import RATE_HZ, Samples

LJSPEECH = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def piper_voice(path: str) -> Callable[[str], Samples]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Piper runs on ONNX Runtime too
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    graph, settings = (hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json"))
    piper = PiperVoice.load(graph, settings)

    def say(text: str) -> Samples:
        audio = np.concatenate([chunk.audio_float_array for chunk in piper.synthesize(text)])
        return np.asarray(soxr.resample(audio, piper.config.sample_rate, RATE_HZ), np.float32)

    return say
