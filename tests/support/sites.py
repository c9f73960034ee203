"""Plain folders of phantoms."""

import numpy as np
from breasts import save_png

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render

LONG_SIDE = 160
AIR, FAT, DENSE = 0.05, 0.3, 0.7


def save_sites(root):
    """Without ids or a spacing. A holds 12 bits in 16. B runs from FAT to DENSE, on AIR."""
    for seed in range(16):
        pixels = render(grow_anatomy(seed, long_side=LONG_SIDE), SCANNERS["cmmd"], seed)
        tissue = pixels > 0
        low, high = np.percentile(pixels[tissue], [0.5, 99.5])
        stretched = np.where(tissue, FAT + (DENSE - FAT) * (pixels - low) / (high - low), AIR)
        site, values = ("A", pixels * 4095) if seed < 8 else ("B", stretched.clip(AIR, 1) * 65535)
        save_png(root / site / f"{seed}.png", np.rint(values).astype(np.uint16))
    return root


def save_archive(root, scanners=("vdm", "cbis", "cmmd"), people=6, long_side=256):
    """A folder for each scanner, with other patients in each, and one labels.csv for them all."""
    rows = ["file,person,scanner,spacing"]
    for number, scanner in enumerate(scanners):
        for seed in range(100 * number, 100 * number + people):
            anatomy = grow_anatomy(seed, long_side=long_side)
            pixels = np.rint(65535 * render(anatomy, SCANNERS[scanner], seed)).astype(np.uint16)
            save_png(root / scanner / f"Smith_{seed}.png", pixels)
            rows.append(f"{scanner}/Smith_{seed}.png,Smith_{seed},{scanner},{anatomy.spacing_mm}")
    (root / "labels.csv").write_text("\n".join(rows))
    return root
