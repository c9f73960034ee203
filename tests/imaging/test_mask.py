import numpy as np
import pytest

from mammostyle.imaging.mask import breast_mask, chest_wall_is_right
from mammostyle.imaging.read import read_mammogram
from tests.imaging.files import half_disc, noise

ARTEFACTS = {
    "label": np.s_[20:50, 220:280],
    "label touching the breast": np.s_[180:225, 146:205],
    "strip on the far edge": np.s_[:, -10:],
    "strip along the chest wall": np.s_[:, :10],
    "border touching the breast": np.s_[:12],
}


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("name", ARTEFACTS)
def test_mask_holds_only_the_breast(name, mirrored):
    breast = half_disc(radius=195 if name.startswith("border") else 150)
    values = np.where(breast, 110 + noise(4, breast.shape), 5)
    values[ARTEFACTS[name]] = 255
    breast[ARTEFACTS[name]] = False
    columns = np.s_[:, :: -1 if mirrored else 1]
    mask = breast_mask((values[columns] / 255).astype(np.float32))
    assert not (mask & ~breast[columns]).any()
    assert mask.sum() > 0.95 * breast.sum()
    assert chest_wall_is_right(mask) == mirrored


def test_dim_fat_and_the_skin_line_are_kept():
    shape = (1300, 1000)
    breast = half_disc(shape, 560)
    pixels = np.select(
        [half_disc(shape, 350), half_disc(shape, 550), breast], [0.8, 0.12, 0.4], 0.02
    )
    assert (breast_mask(pixels.astype(np.float32)) != breast).sum() < 0.002 * breast.sum()


def test_real_film_loses_its_label_and_borders(samples):
    pixels = read_mammogram(samples / "cbis_dicom/Mass-Test_P_00820_RIGHT_CC.dcm").pixels
    mask = breast_mask(pixels)
    assert pixels[200:1200, :600].max() > np.median(pixels[mask])  # The label.
    assert not mask[:1200, :600].any()
    assert not mask[:100].any()
    assert not mask[-100:].any()
    assert mask[2000:3000, 1500:2300].all()
