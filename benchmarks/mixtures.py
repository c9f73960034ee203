"""How often `inspect` finds two looks in one site, in two, and in a site that is partly blurred.

    python benchmarks/mixtures.py FOLDER FOLDER

Each is a folder domain of at least 100 mammograms, one for each person.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.mixture import two_looks
from mammostyle.imaging.prepare import Preprocessing, locate
from mammostyle.imaging.texture import texture

DRAWS = 200
BLUR_PX = 0.6


def textures(root):
    """`[2, N, traits]`: of each image as it is, and blurred."""
    images = (locate(each.path, Preprocessing()) for each in read_domain("folder", root).records)
    found = [
        [texture(gaussian_filter(each.as_read, sigma), each.tissue) for sigma in (0, BLUR_PX)]
        for each in images
    ]
    return np.transpose(found, (1, 0, 2))


def main(first, second):
    (a, blurred_a), (b, blurred_b) = textures(first), textures(second)
    random = np.random.default_rng(0)
    cases = {
        first.name: (a, a),
        second.name: (b, b),
        "a third from the other site": (a, b),
        f"{first.name}, a third blurred": (a, blurred_a),
        f"{second.name}, a third blurred": (b, blurred_b),
    }
    for name, (most, rest) in cases.items():
        for count in (12, 30, 90):
            found, third = np.zeros(2, int), np.arange(count) < count // 3
            for _ in range(DRAWS):
                chosen = random.permutation(min(len(most), len(rest)))[:count]
                points = np.concatenate([rest[chosen[: count // 3]], most[chosen[count // 3 :]]])
                people = list(map(str, chosen))
                found += [two_looks(points, people, hints).any() for hints in ([], [third])]
            print(f"{name}, {count} patients: {found[0]} of {DRAWS}; with a column, {found[1]}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
