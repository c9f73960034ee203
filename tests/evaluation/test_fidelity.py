"""The verdict on phantoms, from images alone. benchmarks/verdict.py audits it on real tissue."""

import runpy
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage
from spoilers import FAULTS

from mammostyle.datasets.phantoms import SCANNERS, Finding, grow_anatomy, render
from mammostyle.datasets.record import Record
from mammostyle.evaluation.fidelity.examination import Case, examine
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.fidelity.lesions import annotated
from mammostyle.evaluation.fidelity.tiles import Pair, tiled
from mammostyle.evaluation.trial import StoredOutputs
from mammostyle.models.histogram import HistogramMatching

AUDIT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/verdict.py"))
Images, CPU, PEOPLE = AUDIT["Images"], torch.device("cpu"), 20
FINDINGS = (Finding("mass", True), Finding("calcification", True))


@cache
def anatomy(person):
    return grow_anatomy(person, long_side=512, side="L", findings=FINDINGS)


def window(person):
    centre = np.argwhere(anatomy(person).lesions[-1].mask).mean(axis=0).astype(int)
    row, column = (centre - 64).clip(0)
    return np.s_[row : row + 128, column : column + 128]


@cache
def scanned(scanner, first=0):
    """The part of each breast that holds its calcifications."""
    people = range(first, first + PEOPLE)
    grain = list(SCANNERS).index(scanner)
    pixels = [render(anatomy(p), SCANNERS[scanner], 3 * p + grain)[window(p)] for p in people]
    return Images(pixels, [Record(Path(), str(p), str(p), f"p{p}") for p in people])


@cache
def looks(scanner, first=0):
    return AUDIT["scorer"]().looks(scanned(scanner, first), Examiner())


def outcomes(start, end, outputs):
    found = AUDIT["verdict"](scanned(start), outputs, (looks(start), looks(end, PEOPLE)))
    return {topic: finding.outcome for topic, finding in found.items()}


@pytest.mark.parametrize(("start", "end"), [*permutations(SCANNERS, 2)])
def test_a_perfect_change_of_scanner_passes(start, end):
    assert set(outcomes(start, end, StoredOutputs(scanned(end))).values()) == {"pass"}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_on_top_of_it_fails_under_its_topic(name):
    faulty = scanned("cmmd").spoilt(FAULTS[name], None)
    assert outcomes("vdm", "cmmd", StoredOutputs(faulty))[FAULTS[name].topic] == "fail"


def test_histogram_matching_keeps_content_but_has_not_the_style():
    found = outcomes("cbis", "vdm", HistogramMatching.fit(scanned("cbis"), scanned("vdm", PEOPLE)))
    assert found == {"style": "fail", "content": "pass", "lesions": "pass", "shift": "pass"}


def case(source, output, zoom=1, lesions=()):
    source, output = (torch.tensor(each, dtype=torch.float32) for each in (source, output))
    return Case("a.png", "a", Pair(source, output.clamp(0, 1), source > 0), zoom, lesions)


def test_a_blurs_cost_in_visibility_is_that_of_a_gaussian_speck():
    rows, columns = np.indices((96, 96))
    source = 0.3 + ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.02, (96, 96)), 1)
    source += 0.3 * np.exp(-((rows - 48) ** 2 + (columns - 48) ** 2) / 2)
    (row,) = examine([case(source, 0.5 * ndimage.gaussian_filter(source, 1.5))], CPU).rows
    assert row["speck_gain"] == pytest.approx(1, abs=0.2)
    # Between the blurred speck's share of the peak, 1 / (1 + 1.5²), and its share of the mass.
    assert 0.5 * 0.31 < row["speck_visibility"] < 0.5 * 0.8


def test_a_fine_image_is_checked_at_its_own_scale_too():
    source = ndimage.zoom(scanned("vdm").pixels[0], 3, order=1)
    table = examine([case(source, FAULTS["checkered"](source, 0), zoom=3)], CPU).table
    coarse = table.detail_kept.notna()
    assert table.periodic_peak[coarse].max() < 5 < 100 < table.periodic_peak[~coarse].min()


def test_an_annotated_mass_counts_by_its_contrast_and_by_its_shape():
    rows, columns = np.indices((160, 160))
    distance = np.hypot(rows - 80, columns - 60)
    tissue = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.15, (160, 160)), 2)
    tissue += 0.2 + 0.003 * columns
    solid, core = (ndimage.gaussian_filter(1.0 * (distance < r), 1) for r in (14, 7))

    def measured(mass):
        output = (tissue + 0.15 * mass) ** 1.5
        lesions = [torch.from_numpy(distance < 14)]
        return annotated(case(tissue + 0.15 * solid, output, lesions=lesions), CPU).rows[0]

    kept, faded, hollow = map(measured, (solid, 0.4 * solid, (solid - core) * 4 / 3))
    assert kept["annotated_gain"] == pytest.approx(1, abs=0.05)
    assert faded["annotated_gain"] == pytest.approx(0.4, abs=0.1)
    assert hollow["annotated_gain"] == pytest.approx(1, abs=0.15)
    assert kept["annotated_distortion"] < 0.05 < 0.25 < hollow["annotated_distortion"]


@pytest.mark.parametrize("shape", np.random.default_rng(0).integers(24, 900, (8, 2)).tolist())
def test_tiles_cover_every_pixel(shape):
    pixels = torch.arange(shape[0] * shape[1]).reshape(1, *shape)
    tiles = tiled(pixels)
    assert max(tiles.shape[2:]) <= 160
    assert len(tiles.unique()) == pixels.numel()
