from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mammostyle.datasets.labels import findings
from mammostyle.datasets.record import Record
from mammostyle.imaging.geometry import Geometry
from mammostyle.imaging.prepare import Prepared, Preprocessing
from mammostyle.patches.annotated import lesion_patches
from mammostyle.patches.draw import WHITE
from mammostyle.patches.labelled import Cutting, labelled_patches
from mammostyle.patches.matching import Offer, match

ROWS, COLUMNS = np.mgrid[:128, :96]
BREAST = (ROWS - 64) ** 2 / 60**2 + COLUMNS**2 / 80**2 < 1
CUTTING = Cutting(
    Preprocessing(patch_size=16, stride=16, fit="none", equalise=False), 4, 100, workers=1
)
UNMATCHED = "no normal patch matches a lesion's in size, tissue and brightness"


@pytest.fixture
def record(tmp_path):
    """A breast on the right of its file, with one white lesion."""
    pixels = np.random.default_rng(0).integers(90, 110, BREAST.shape) * BREAST
    pixels[60:62, 30:32] = 255
    Image.fromarray(pixels[:, ::-1].astype(np.uint8)).save(tmp_path / "a.png")
    return Record(tmp_path / "a.png", "a.png", "a", label="benign", boxes=((64, 60, 2, 2),))


def disc(row, column, radius):
    return (ROWS - row) ** 2 + (COLUMNS - column) ** 2 < radius**2


def offer(pixels, lesions, context):
    shape = BREAST.shape
    image = Prepared(pixels * BREAST, BREAST, Geometry(shape, False, shape, shape))
    return Offer.of(image, lesions, lesions, context, 24, 3, np.random.default_rng(0))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(35, 95), st.integers(5, 55), st.integers(3, 9), st.sampled_from([None, 1.5]))
def test_the_classes_differ_in_their_lesion_and_not_in_size_air_or_light(
    row, column, radius, context
):
    lesion = disc(row, column, radius)
    pixels = 0.5 + 0.2 * np.sin(ROWS / 9) * np.cos(COLUMNS / 7) + 0.02 * lesion
    (chosen,) = match([offer(pixels, [lesion], context)], 3)
    assert 2 <= len(chosen) <= 6
    for (marked, yes), (normal, no) in zip(chosen[::2], chosen[1::2], strict=True):
        assert (yes, no, marked.side) == (True, False, normal.side)
        assert lesion[marked.slices].any()
        assert not lesion[normal.slices].any()
        air = [BREAST[each.slices] for each in (marked, normal)]
        light = [pixels[each.slices][BREAST[each.slices]].mean() for each in (marked, normal)]
        assert air[0].mean() == pytest.approx(air[1].mean(), abs=0.02)
        assert air[0].all() == air[1].all()
        assert light[0] == pytest.approx(light[1], abs=0.02)


def test_a_window_follows_the_size_of_its_own_lesion():
    two_in_one_mask = disc(30, 20, 7) | disc(85, 30, 14)
    windows = offer(np.full(BREAST.shape, 0.5), [two_in_one_mask], 1.5).lesions
    diameters = np.where(windows.row + windows.side / 2 < 55, 14, 28)
    assert set(diameters) == {14, 28}
    assert (windows.side / diameters).tolist() == pytest.approx([1.5] * len(windows), rel=0.35)


def test_a_lesion_brighter_than_all_its_breast_is_matched_in_another():
    lesion = disc(64, 30, 14)
    dark, dense = (
        offer(0.2 + 0.7 * lesion, [lesion], 1),
        offer(0.3 + ROWS / 200, [disc(64, 5, 3)], 1),
    )
    assert match([dark], 3) == [[]]
    own, other = match([dark, dense], 3)
    assert [kind for _, kind in own].count(True) == 3
    assert [kind for _, kind in other].count(False) >= 3


def test_only_positive_patches_show_the_lesion_of_a_mirrored_image(record):
    patches, left_out = labelled_patches([record], None, CUTTING)
    assert [patch.positive for patch in patches] == [True, False, True, False]
    assert [(patch.pixels == WHITE).sum() for patch in patches] == [4, 0, 4, 0]
    assert not left_out


def test_an_image_without_a_match_gives_neither_class(record):
    whole = replace(record, boxes=((0, 0, 96, 128),))
    assert labelled_patches([whole], None, CUTTING) == ([], {UNMATCHED: 1})


def test_an_unreadable_mask_leaves_no_tissue_known_to_be_normal(record, tmp_path):
    (tmp_path / "mask.png").write_text("not a picture")
    damaged = replace(record, masks=(tmp_path / "mask.png",))
    patches, left_out = labelled_patches([damaged], None, CUTTING)
    assert (patches, left_out.total()) == ([], 1)


def test_patches_take_their_images_class_and_other_labels_are_passed_over(record):
    others = [replace(record, fingerprint=str(label), label=label) for label in ("normal", None)]
    patches, _ = labelled_patches([record, *others], {"benign": False}, CUTTING)
    assert [(patch.record, patch.positive) for patch in patches] == [(record, False)] * 4


def test_another_finding_is_neither_a_lesion_nor_normal(record):
    (mass,), skin = record.boxes, (0, 0, 96, 40)
    both = replace(record, boxes=(mass, skin), findings=findings("Skin Thickening", skin))
    patches, _ = labelled_patches([both], None, replace(CUTTING, per_image=20))
    assert {(patch.pixels == WHITE).any() for patch in patches if patch.positive} == {True}
    assert min(patch.window.row for patch in patches if not patch.positive) >= 40
    assert len(lesion_patches([both], CUTTING.preprocessing, workers=1)) == 1
    assert labelled_patches([replace(both, boxes=(skin,))], None, CUTTING) == ([], {})
