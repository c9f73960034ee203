"""The seam and memory figures of docs/how-to/translate.md.

python benchmarks/translate_checks.py seams CHECKPOINT FOLDER [--images N] [--pictures DIR]
python benchmarks/translate_checks.py large
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from footprint import footprint
from scipy.ndimage import gaussian_filter

from mammostyle import load_translator
from mammostyle.datasets.domains import read_domain
from mammostyle.imaging.prepare import prepare
from mammostyle.imaging.write import write_png
from mammostyle.inference.tiling import Tiling, fitted, tiled_change
from mammostyle.models.cyclegan.networks import ResnetGenerator

# Transposed convolutions leave a pattern of period 4 everywhere; borders lie in one phase of it.
IN_PHASE = [-8, -4, 4, 8]
BESIDE = [distance for distance in range(-8, 9) if distance]


def gradients(pixels, mask, lines):
    """Sums and counts of |gradient| inside `mask`: across `lines`, and beside them."""
    totals = np.zeros((3, 2))
    for image, inside, positions in ((pixels, mask, lines[0]), (pixels.T, mask.T, lines[1])):
        steps = np.abs(np.diff(image, axis=0))
        for line in (each for each in positions if 9 <= each < len(image) - 9):
            tissue = inside[line - 9 : line + 9].all(axis=0)
            for row, distances in enumerate(([0], IN_PHASE, BESIDE)):
                values = steps[line - 1 + np.array(distances)][:, tissue]
                totals[row] += values.sum(), values.size
    return totals


def borders(tiling, shape):
    """For each axis: where tiles begin and end, where fades do, and where tiles change over."""
    starts = [[span.start for span, _ in tiling.spans(length)[1:]] for length in shape]
    return [[s + k * tiling.overlap // 4 for s in axis for k in range(5)] for axis in starts]


def butted(translator, prepared, size):
    """The control: tiles side by side, each with its own statistics."""
    result = prepared.pixels.copy()
    for y in range(0, result.shape[0] - 8, size):
        for x in range(0, result.shape[1] - 8, size):
            tile = result[y : y + size, x : x + size]
            if prepared.mask[y : y + size, x : x + size].any():
                tile[...] = translator(torch.from_numpy(tile.copy())[None, None])[0, 0]
    return result * prepared.mask


def psnr(one, other, mask):
    return -10 * np.log10(np.mean(np.square(one - other, dtype=np.float64)[mask]) + 1e-20)


def seams(arguments):
    trained = load_translator(arguments.checkpoint)
    translator, settings = trained.network, trained.image_settings
    translator.to(memory_format=torch.channels_last)
    records = read_domain("folder", arguments.folder).records
    records = records[:: max(1, len(records) // arguments.images)][: arguments.images]
    grid, moved = Tiling(), Tiling(shift=192)
    totals, scores = defaultdict(float), defaultdict(list)
    for index, record in enumerate(records):
        prepared = prepare(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)
        pixels, mask, size = prepared.pixels, prepared.mask, settings.patch_size
        shared = fitted(translator, prepared, settings, 0)
        results = {}
        for name, network in (("shared statistics", shared), ("statistics per tile", translator)):
            one, other = (pixels + tiled_change(network, prepared, t, 0) for t in (grid, moved))
            results[name] = one
            totals[name] += gradients(one, mask, borders(grid, mask.shape))
            totals[f"{name}, at the same lines with the grid moved away"] += gradients(
                other, mask, borders(grid, mask.shape)
            )
            scores[f"grid moved, {name}"].append(psnr(one, other, mask))
        results["patches"] = patches = butted(translator, prepared, size)
        totals["patches side by side"] += gradients(
            patches, mask, [range(size, length, size) for length in mask.shape]
        )
        totals["source"] += gradients(pixels, mask, borders(grid, mask.shape))
        scores["shared against patches"].append(psnr(results["shared statistics"], patches, mask))
        scores["shared against source"].append(psnr(results["shared statistics"], pixels, mask))
        scores["patches against source"].append(psnr(patches, pixels, mask))
        if arguments.pictures:
            write_png(arguments.pictures / f"{index}.png", np.hstack([pixels, *results.values()]))
    print(
        f"{len(records)} images. Gradient across borders over that beside them, in phase and all:"
    )
    for name, sums in totals.items():
        across, in_phase, beside = sums[:, 0] / sums[:, 1]
        print(f"  {name}: {across / in_phase:.3f}, {across / beside:.3f}")
    print("PSNR inside the breast, least and median:")
    for name, values in scores.items():
        print(f"  {name}: {min(values):.1f}, {np.median(values):.1f} dB")


def translation_command(folder, width, blocks, shape, radius, count):
    """Write half discs of texture and a generator with random weights, and return the command."""
    rng = np.random.default_rng(0)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    breast = np.hypot(rows - shape[0] / 2, columns) < radius
    pixels = breast * (0.5 + gaussian_filter(rng.standard_normal(shape, np.float32), 3))
    torch.save(ResnetGenerator(1, width, blocks).state_dict(), folder / "1_net_G_A.pth")
    write_png(folder / "source" / "0.png", pixels)
    for index in range(1, count):
        (folder / "source" / f"{index}.png").hardlink_to(folder / "source" / "0.png")
    command = [sys.executable, "-m", "mammostyle", "translate", "trainer.accelerator=cpu"]
    command += ["force=true"]  # Random weights may shift or invert.
    command += [f"checkpoint={folder}/1_net_G_A.pth", f"source.root={folder}/source"]
    return [*command, f"output_dir={folder}/out", "data.spacing_mm=null", "data.long_side=null"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    checks = parser.add_subparsers(dest="check", required=True)
    checks.add_parser("large")
    options = checks.add_parser("seams")
    options.add_argument("checkpoint", type=Path)
    options.add_argument("folder", type=Path)
    options.add_argument("--images", type=int, default=16)
    options.add_argument("--pictures", type=Path)
    arguments = parser.parse_args()
    if arguments.check == "seams":
        seams(arguments)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            print(footprint(translation_command(Path(scratch), 64, 9, (3518, 2800), 1450, 1)))
