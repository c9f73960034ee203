from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mammostyle.datasets.labels import findings
from mammostyle.datasets.record import Record
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.annotated import lesion_patches
from mammostyle.patches.draw import WHITE
from mammostyle.patches.labelled import Cutting, labelled_patches, matched_pairs

ROWS, COLUMNS = np.mgrid[:128, :96]
BREAST = (ROWS - 64) ** 2 / 60**2 + COLUMNS**2 / 80**2 < 1
CUTTING = Cutting(
    Preprocessing(patch_size=16, stride=16, fit="none", equalise=False), 4, 100, workers=1
)


@pytest.fixture
def record(tmp_path):
    """A breast on the right of its file, with one white lesion."""
    pixels = np.random.default_rng(0).integers(90, 110, BREAST.shape) * BREAST
    pixels[60:66, 30:36] = 255
    Image.fromarray(pixels[:, ::-1].astype(np.uint8)).save(tmp_path / "a.png")
    return Record(tmp_path / "a.png", "a.png", "a", label="benign", boxes=((60, 60, 6, 6),))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.integers(35, 95), st.integers(0, 65)), min_size=1, max_size=3))
def test_a_pair_differs_in_its_lesion_and_not_in_its_air(centres):
    lesions = [(ROWS - row) ** 2 + (COLUMNS - column) ** 2 < 25 for row, column in centres]
    origins = matched_pairs(BREAST, lesions, 24, 3, np.random.default_rng(0))
    windows = [np.s_[row : row + 24, column : column + 24] for row, column in origins]
    assert 2 <= len(windows) <= 6
    for marked, normal in zip(windows[::2], windows[1::2], strict=True):
        assert np.any(lesions, axis=0)[marked].any()
        assert not np.any(lesions, axis=0)[normal].any()
        assert abs(BREAST[marked].mean() - BREAST[normal].mean()) <= 0.01
        assert BREAST[marked].all() == BREAST[normal].all()


def test_only_positive_patches_show_the_lesion_of_a_mirrored_image(record):
    patches, left_out = labelled_patches([record], None, CUTTING)
    assert [patch.positive for patch in patches] == [True, False, True, False]
    assert [(patch.pixels == WHITE).sum() for patch in patches] == [36, 0, 36, 0]
    assert not left_out


def test_an_image_without_a_match_gives_neither_class(record):
    whole = replace(record, boxes=((0, 0, 96, 128),))
    patches, left_out = labelled_patches([whole], None, CUTTING)
    assert (patches, left_out) == ([], {"no normal patch holds as much tissue as a lesion's": 1})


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
    assert min(patch.origin[0] for patch in patches if not patch.positive) >= 40
    assert len(lesion_patches([both], CUTTING.preprocessing, workers=1)) == 1
    assert labelled_patches([replace(both, boxes=(skin,))], None, CUTTING) == ([], {})
