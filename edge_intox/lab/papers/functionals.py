"""Bone et al.'s Table 1, and its hierarchical features (section 2.5)."""

import numpy as np

from edge_intox.lab.papers.study import Matrix

CORE = ("mean", "median", "deviation", "1%", "99%", "range")
NAMES = (*CORE, "skewness", "kurtosis", "25%", "75%", "quartile range")
NAMES_IN_TIME = ("place of minimum", "place of maximum", "slope", "error of the line")
WINDOW_FRAMES = (10, 50)  # 0.1 s and 0.5 s


def functionals(contours: Matrix) -> Matrix:
    """Replace the last axis, time, by `NAMES` and then `NAMES_IN_TIME`."""
    contours, length = contours.astype(float), contours.shape[-1]
    low, lower, median, upper, high = np.quantile(contours, [0.01, 0.25, 0.5, 0.75, 0.99], axis=-1)
    mean, deviation = contours.mean(axis=-1), contours.std(axis=-1)
    centred = contours - mean[..., None]
    # A constant has no shape, and what rounding leaves of it must not be given one.
    standard = centred / np.where(deviation > 1e-9 * np.abs(mean), deviation, np.inf)[..., None]
    squares = standard * standard
    time = np.arange(length) - (length - 1) / 2
    slope = centred @ time / (time @ time or 1)
    found = [
        *(mean, median, deviation, low, high, high - low),
        *((squares * standard).mean(axis=-1), (squares * squares).mean(axis=-1)),
        *(lower, upper, upper - lower),
        *(contours.argmin(axis=-1) / length, contours.argmax(axis=-1) / length),
        *(slope, deviation**2 - slope**2 * time.var()),
    ]
    return np.stack(found, axis=-1)


def hierarchical(contours: Matrix) -> Matrix:
    """From (descriptor, frame) to (descriptor, window length, functional, core functional)."""
    found = []
    for frames in WINDOW_FRAMES:
        size = min(frames, contours.shape[1])
        windows = contours[:, : contours.shape[1] // size * size].reshape(len(contours), -1, size)
        found.append(functionals(functionals(windows).swapaxes(1, 2))[..., : len(CORE)])
    return np.stack(found, axis=1)
