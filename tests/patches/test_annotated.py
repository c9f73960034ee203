from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.evaluation.lesions import annotated_retention
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.annotated import lesion_patches

PLAIN = Preprocessing(mask="none", orient="tag", fit="none", patch_size=32, equalise=False)


def marked(folder, box, name="a", side="L"):
    """An image of 160 × 120 px that is bright inside `box`, with that box and a half-size mask."""
    x, y, width, height = box
    lesion = np.zeros((160, 120), dtype=np.uint8)
    lesion[y : y + height, x : x + width] = 1
    path, mask = folder / f"{name}.png", folder / f"{name}_mask.png"
    Image.fromarray(80 + np.arange(120, dtype=np.uint8) // 30 + 120 * lesion).save(path)
    Image.fromarray(255 * lesion[::2, ::2]).save(mask)
    return Record(path, path.name, name, person=name, side=side, masks=(mask,), boxes=(box,))


def cut(records, preprocessing=PLAIN, limit=200, seed=0):
    return lesion_patches(records, preprocessing, limit=limit, seed=seed, workers=1)


def test_masks_and_boxes_follow_mirroring_and_resampling(tmp_path):
    record = marked(tmp_path, (40, 60, 16, 8), side="R")
    expected = np.zeros((32, 32), dtype=bool)
    expected[14:18, 12:20] = True
    from_mask, from_box = cut([record], replace(PLAIN, long_side=80))
    for patch in (from_mask, from_box):
        assert patch.origin == (32 - 16, 60 - 24 - 16)
        np.testing.assert_array_equal(patch.mask, expected)
        np.testing.assert_array_equal(patch.pixels > 0.5, expected)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 50), st.integers(0, 70), st.integers(1, 10), st.sampled_from("LR"))
def test_a_small_lesion_is_whole_wherever_it_lies(tmp_path_factory, x, y, half, side):
    box = (2 * x, 2 * y, 2 * half, 2 * half)
    from_mask, from_box = cut([marked(tmp_path_factory.mktemp("lesion"), box, side=side)])
    for patch in (from_mask, from_box):
        assert patch.mask.sum() == 4 * half**2
        np.testing.assert_array_equal(patch.pixels > 0.5, patch.mask)


def test_a_large_lesion_is_cut_across_its_margin(tmp_path):
    patch, _ = cut([marked(tmp_path, (30, 40, 60, 70))])
    assert patch.mask.mean() == pytest.approx(0.5, abs=0.11)
    np.testing.assert_array_equal(patch.pixels > 0.5, patch.mask)


def test_padding_is_kept_out_of_the_patch(tmp_path):
    patch, _ = cut([marked(tmp_path, (110, 150, 8, 8))], replace(PLAIN, fit="pad", stride=32))
    assert patch.origin == (128, 88)


def test_unreadable_files_are_named_and_others_take_their_place(tmp_path, caplog):
    records = [marked(tmp_path, (20, 60, 16, 8), name) for name in "abc"]
    records[2].path.write_bytes(b"cut short")
    records[1].masks[0].unlink()
    assert sorted(patch.record.person for patch in cut(records, limit=3)) == ["a", "a", "b"]
    assert "c.png" in caplog.text
    assert "b_mask.png" in caplog.text


def test_the_seed_and_not_the_order_decides_the_draw(tmp_path):
    records = [replace(marked(tmp_path, (20, 60, 16, 8), name), masks=()) for name in "abcdef"]

    def people(records, seed):
        return [patch.record.person for patch in cut(records, limit=3, seed=seed)]

    assert len(set(people(records, 0))) == 3
    assert people(records, 0) == people(records[::-1], 0) != people(records, 1)
    with pytest.raises(UserError, match="limit=-1"):
        cut(records, limit=-1)


def test_a_real_mass_is_brighter_than_its_surroundings(samples):
    records = read_domain("folder", samples / "cbis").records
    patches = cut(records, Preprocessing(long_side=1024, patch_size=64), limit=1)
    assert [patch.pixels[patch.mask].mean() > 0.6 for patch in patches] == [True]
    pixels = torch.tensor(np.array([patch.pixels for patch in patches]))[:, None]
    masks = torch.tensor(np.array([patch.mask for patch in patches]))
    assert annotated_retention(pixels, pixels / 2, masks).tolist() == [0.5]
