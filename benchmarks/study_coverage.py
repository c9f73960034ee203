"""The intervals' coverage in docs/how-to/study.md, from simulated readers.

python benchmarks/study_coverage.py
"""

import numpy as np
from scipy import special, stats

from mammostyle.study.accuracy import exact, pooled

ROUNDS = 10
# Readers, images in each set, accuracy, and the probit spread of readers and of images.
CASES = [
    (20, 200, 0.5, 0.0, 0.0),
    (5, 200, 0.5, 0.5, 0.0),
    (20, 200, 0.5, 0.5, 0.0),
    (20, 12, 0.5, 0.0, 0.5),
    (20, 30, 0.5, 0.5, 0.5),
    (50, 30, 0.7, 0.5, 0.5),
    (5, 30, 0.9, 0.5, 0.5),
]


def coverage(readers, images, accuracy, reader_spread, image_spread, studies, seed=0):
    """How often the exact and the pooled interval hold the true accuracy, and their mean widths."""
    rng = np.random.default_rng(seed)
    centre = special.ndtri(accuracy) * np.sqrt(1 + reader_spread**2 + 2 * image_spread**2)
    reader = np.repeat(np.arange(readers), ROUNDS)
    bounds = []
    for _ in range(studies):
        shown = rng.random((2, readers, images)).argsort()[..., :ROUNDS].reshape(2, -1)
        ease = centre + rng.normal(0, reader_spread, readers)[reader]
        ease += sum(rng.normal(0, image_spread, images)[side] for side in shown)
        right = stats.norm.cdf(ease) > rng.random(len(reader))
        intervals = exact(right.sum(), len(right)), pooled(right, [reader, *shown])
        bounds.append([(each.low, each.high) for each in intervals])
    low, high = np.moveaxis(bounds, 2, 0)
    return ((low <= accuracy) & (accuracy <= high)).mean(axis=0), (high - low).mean(axis=0)


if __name__ == "__main__":
    for case in CASES:
        held, widths = coverage(*case, studies=2000)
        cells = [f"{share:.1%} ({width:.2f})" for share, width in zip(held, widths, strict=True)]
        print("|", " | ".join([*map(str, case), *cells]), "|")
