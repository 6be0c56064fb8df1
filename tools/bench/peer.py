"""The obvious deployments of the papers: `python -m tools.bench.peer MODEL WAV`.

Each scores every 3.5 s of webrtcvad's voiced frames once, on one thread. The networks borrow our
filterbank, so none of our gain comes from there.
"""

import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import webrtcvad

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.fbank import Filterbank, FilterbankSettings
from edge_intox.frontend.segmenter import WINDOW
from edge_intox.frontend.vad import FRAME, VAD_MODE

Scorer = Callable[[Samples], object]


def on_onnx_runtime(model: Path) -> Scorer:
    from edge_intox.network.trunk import INPUT, open_session

    session, filterbank = open_session(str(model)), Filterbank(FilterbankSettings())
    return lambda samples: session.run(None, {INPUT: filterbank(samples)[None, None]})


def on_pytorch(model: Path) -> Scorer:
    import torch

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    network, filterbank = torch.load(model, weights_only=False), Filterbank(FilterbankSettings())
    return lambda samples: network(torch.from_numpy(filterbank(samples))[None, None])


def on_opensmile(model: Path) -> Scorer:
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)
    svm = pickle.loads(model.read_bytes())
    return lambda samples: svm.decision_function(smile(samples, RATE_HZ).reshape(1, -1))


RUNTIMES = {".onnx": on_onnx_runtime, ".pt": on_pytorch, ".svm": on_opensmile}


def main(model: str, wav: str) -> None:
    score, vad = RUNTIMES[Path(model).suffix](Path(model)), webrtcvad.Vad(VAD_MODE)
    voiced, latencies_s = bytearray(), []
    for block in soundfile.blocks(wav, 100 * FRAME, dtype="int16", fill_value=0):
        for frame in map(np.ndarray.tobytes, block.reshape(-1, FRAME)):
            if vad.is_speech(frame, RATE_HZ):
                voiced += frame
        if len(voiced) >= 2 * WINDOW:
            started = time.perf_counter()
            score(np.divide(np.frombuffer(voiced[: 2 * WINDOW], np.int16), 32768, dtype=np.float32))
            latencies_s.append(time.perf_counter() - started)
            del voiced[: 2 * WINDOW]
    print(json.dumps({"windows": len(latencies_s), "latencies_s": latencies_s}))


if __name__ == "__main__":
    main(*sys.argv[1:])
