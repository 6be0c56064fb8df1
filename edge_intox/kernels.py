"""Fast forms of plain numpy operations. Every speed trick of the signal path is here.

tools/bench/kernels.py has the plain form of each, and measures what the detector would lose
without it. The tests check that the two agree.
"""

# webrtcvad's own extension. Its Python wrapper adds a third to each call, and 20 ms to the start.
import _webrtcvad
import numpy as np
from numpy.typing import NDArray

Float32 = NDArray[np.float32]
Floats = NDArray[np.floating]

# A whole window's spectra at once would take megabytes, and leave the cache.
STFT_BATCH_SAMPLES = 40 * 512
# The FIR filter takes this many samples in each row of a matrix product, and a row from each block.
FIR_STRIDE, FIR_BLOCK = 48, 240


def frames_of(samples: Float32, size: int, hop: int) -> Float32:
    """Overlapping frames, as a view of contiguous samples."""
    shape = max((len(samples) - size) // hop + 1, 0), size
    return np.ndarray(shape, samples.dtype, samples, 0, (hop * samples.itemsize, samples.itemsize))


def stft_magnitudes(samples: Float32, taper: Float32, hop: int, size: int) -> Float32:
    """Return (frame, frequency) of the samples less their mean, divided by the FFT's size."""
    mean = np.einsum("i->", samples) / len(samples)
    frames = frames_of(samples - mean, len(taper), hop)
    magnitudes = np.empty((len(frames), size // 2 + 1), np.float32)
    padded = np.zeros((min(STFT_BATCH_SAMPLES // size, len(frames)), size), np.float32)
    for start in range(0, len(frames), len(padded)):
        batch = frames[start : start + len(padded)]
        np.einsum("ij,j->ij", batch, taper, out=padded[: len(batch), : len(taper)])
        # With any other norm, numpy takes a path that is several times slower for float32.
        spectra = np.fft.rfft(padded[: len(batch)], norm="forward")
        np.abs(spectra, out=magnitudes[start : start + len(batch)])
    return magnitudes


class BandedMatrix:
    """Multiplies rows by a matrix, a few columns at a time, skipping the zeros around its band.

    That also keeps each product under the 2**18 multiplications at which OpenBLAS starts threads.
    They would then spin, in the caller's process, at more cost than the whole detector.
    """

    def __init__(self, matrix: Floats, columns_at_once: int) -> None:
        self.matrix = matrix.astype(np.float32)
        self._blocks = []
        for start in range(0, matrix.shape[1], columns_at_once):
            columns = slice(start, start + columns_at_once)
            used = np.flatnonzero(matrix[:, columns].any(axis=1))
            inputs = slice(used.min(initial=len(matrix)), used.max(initial=0) + 1)
            self._blocks.append((inputs, columns, self.matrix[inputs, columns].copy()))

    def __call__(self, rows: Float32) -> Float32:
        product = np.empty((len(rows), self.matrix.shape[1]), np.float32)
        for inputs, columns, block in self._blocks:
            np.matmul(rows[:, inputs], block, product[:, columns])
        return product


class HalvingFir:
    """A symmetric FIR filter that keeps every second output, as matrix products.

    Rows that lie a block apart do not overlap, so BLAS can read them where they are.
    """

    def __init__(self, taps: Floats) -> None:
        self.taps = taps.astype(np.float32)
        self._toeplitz = np.zeros((FIR_STRIDE + len(taps) - 1, FIR_STRIDE // 2), np.float32)
        for column in range(FIR_STRIDE // 2):
            self._toeplitz[2 * column : 2 * column + len(taps), column] = taps

    def __call__(self, samples: Float32) -> Float32:
        """Takes a multiple of `FIR_BLOCK` samples, with half the taps more at each end."""
        span, outputs = self._toeplitz.shape
        rows = frames_of(samples, span, FIR_STRIDE).reshape(-1, FIR_BLOCK // FIR_STRIDE, span)
        filtered = np.empty((*rows.shape[:2], outputs), np.float32)
        np.matmul(rows.swapaxes(0, 1), self._toeplitz, filtered.swapaxes(0, 1))
        return filtered.ravel()


class WebRtcVad:
    def __init__(self, mode: int, rate_hz: int, frame_samples: int) -> None:
        self.mode, self.rate_hz, self.frame_samples = mode, rate_hz, frame_samples
        self._frame_bytes = np.dtype((np.void, 2 * frame_samples))
        self._vad = _webrtcvad.create()
        _webrtcvad.init(self._vad)
        _webrtcvad.set_mode(self._vad, mode)

    def __call__(self, pcm: NDArray[np.int16]) -> list[bool]:
        """Say of each whole frame whether it is speech."""
        process, vad, rate_hz, size = (
            _webrtcvad.process,
            self._vad,
            self.rate_hz,
            self.frame_samples,
        )
        frames = np.frombuffer(pcm, self._frame_bytes, pcm.size // size).tolist()
        return [process(vad, rate_hz, frame, size) for frame in frames]


def sums_of_four(samples: Float32) -> Float32:
    """numpy's own sum is slow along so short an axis."""
    fours = samples[: len(samples) // 4 * 4].reshape(-1, 4)
    return fours[:, 0] + fours[:, 1] + fours[:, 2] + fours[:, 3]


def column_moments(rows: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the variance."""
    mean = rows.sum(axis=0) / len(rows)
    return mean, np.abs(np.einsum("ij,ij->j", rows, rows) / len(rows) - mean**2)


def row_variances(rows: Float32) -> Float32:
    rows = rows - rows[0, 0]  # or a DC offset would drown the variance in rounding errors
    size = rows.shape[1]
    return np.asarray((np.vecdot(rows, rows) - np.einsum("ij->i", rows) ** 2 / size) / size)


def gaussian_log_densities(covariances: Floats, residuals: Floats) -> Floats:
    """From (Gaussian, cue, cue) and (Gaussian, point, cue) to (Gaussian, point), up to a constant.

    With the residuals as further rows, one Cholesky factorization also whitens them.
    """
    count, points, cues = residuals.shape
    bordered = np.zeros((count, cues + points, cues + points))
    bordered[:, :cues, :cues], bordered[:, cues:, :cues] = covariances, residuals
    # The corner is not used. It only has to keep the whole positive definite.
    bordered.reshape(count, -1)[:, cues * (cues + points + 1) :: cues + points + 1] = 1e100
    factors = np.linalg.cholesky(bordered)
    whitened, scales = factors[:, cues:, :cues], factors.diagonal(axis1=1, axis2=2)[:, :cues]
    return np.asarray(-np.vecdot(whitened, whitened) / 2 - np.log(scales.prod(axis=1))[:, None])


def mean(values: Floats) -> float:
    """For a few hundred values, numpy's own spends most of its time in Python."""
    return float(np.add.reduce(values)) / len(values)


def median(values: Float32) -> np.float32:
    """np.median is slow for so few values, and imports 1.6 MiB of masked arrays."""
    ordered = np.sort(values)
    middle: np.float32 = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    return middle
