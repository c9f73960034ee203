import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mammostyle.imaging.geometry import Geometry


def test_a_marked_pixel_moves_with_its_mask_and_box():
    geometry = Geometry((10, 8), True, resampled=(20, 16), shape=(14, 20), corner=(2, 1))
    mask = np.zeros((10, 8), bool)
    mask[3, 6] = True  # Column 1 once mirrored; doubled, rows 6-7 and columns 2-3.
    expected = [[4, 1], [4, 2], [5, 1], [5, 2]]
    assert np.argwhere(geometry.apply_mask(mask)).tolist() == expected
    assert np.argwhere(geometry.apply(mask.astype(np.float32)) > 0.5).tolist() == expected
    assert geometry.apply_boxes([[6, 3, 1, 1]]).tolist() == [[1, 4, 2, 2]]
    assert_array_equal(geometry.undo(geometry.apply(mask.astype(np.float32))) > 0.3, mask)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 20), st.integers(1, 20), st.booleans(), st.integers(0, 30), st.integers(0, 5))
def test_undo_restores_masks_and_boxes(rows, columns, flipped, growth, pad):
    resampled = (rows + growth, columns + growth)
    geometry = Geometry((rows, columns), flipped, resampled, (resampled[0] + pad, resampled[1]))
    mask = np.random.default_rng(0).random((rows, columns)) > 0.5
    assert_array_equal(geometry.undo_mask(geometry.apply_mask(mask)), mask)
    assert_allclose(geometry.undo_boxes(geometry.apply_boxes([[1, 2, 3, 4]])), [[1, 2, 3, 4]])
