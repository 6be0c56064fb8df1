"""Speaker normalization: z-scores from a driver's sober statistics (Bone et al. 2011).

Training calls this with torch tensors and the detector with numpy arrays, so both do the same.
"""

from typing import Any

# A minute of speech is only 17 windows, so the statistics are MAP estimates, in which the
# population counts as this many more. People differ far more in their means than their variances.
MEAN_PRIOR_WINDOWS = 0.25
VARIANCE_PRIOR_WINDOWS = 20
VARIANCE_FLOOR = 1e-6


def sober_statistics[Array: Any](
    windows: Array, population_mean: Array, population_variance: Array
) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of (window, feature)."""
    count = len(windows)
    mean = (windows.sum(0) + MEAN_PRIOR_WINDOWS * population_mean) / (count + MEAN_PRIOR_WINDOWS)
    scatter = ((windows - windows.mean(0)) ** 2).sum(0)
    return mean, map_std(scatter, count, population_variance)


def map_std[Array: Any](scatter: Array, count: int, population_variance: Array) -> Array:
    """`scatter` is the sum of `count` squared deviations from their mean."""
    variance = (scatter + VARIANCE_PRIOR_WINDOWS * population_variance) / (
        count - 1 + VARIANCE_PRIOR_WINDOWS
    )
    std: Array = (variance + VARIANCE_FLOOR) ** 0.5
    return std
