"""Two plain folders of phantoms, without patient ids or a pixel spacing."""

import numpy as np
from breasts import save_png

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render

LONG_SIDE = 160
AIR, FAT, DENSE = 0.05, 0.3, 0.7


def save_sites(root):
    """A holds 12 bits in 16. B's tissue runs from FAT to DENSE, on AIR."""
    for seed in range(16):
        pixels = render(grow_anatomy(seed, long_side=LONG_SIDE), SCANNERS["cmmd"], seed)
        tissue = pixels > 0
        low, high = np.percentile(pixels[tissue], [0.5, 99.5])
        stretched = np.where(tissue, FAT + (DENSE - FAT) * (pixels - low) / (high - low), AIR)
        site, values = ("A", pixels * 4095) if seed < 8 else ("B", stretched.clip(AIR, 1) * 65535)
        save_png(root / site / f"{seed}.png", np.rint(values).astype(np.uint16))
    return root
