import numpy as np
import pytest
from scipy import ndimage

from mammostyle.imaging.mask import _at_full_size, _grown, breast_mask, chest_wall_is_right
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


@pytest.mark.parametrize("shape", [(390, 50), (1001, 700), (300, 1790)])
def test_the_mask_is_enlarged_band_by_band_as_if_at_once(shape):
    random, factor = np.random.default_rng(0), -(-max(shape) // 400)
    tissue = ndimage.gaussian_filter(random.normal(size=-(-np.array(shape) // factor)), 6) > 0
    pixels = random.random(shape, np.float32)
    certainty = 1.0 * tissue + ndimage.binary_erosion(tissue, border_value=1)
    level = ndimage.zoom(certainty, factor, order=1, mode="nearest", grid_mode=True)
    level = level[: shape[0], : shape[1]]
    expected = (level > 1.5) | ((level > 0.5) & (pixels > 0.5))
    clear = abs(level % 1 - 0.5) > 0.015  # Ours rounds twice, to hundredths.
    assert clear.mean() > 0.99
    np.testing.assert_array_equal(_at_full_size(tissue, pixels, 0.5)[clear], expected[clear])


@pytest.mark.parametrize("beyond", [False, True])
@pytest.mark.parametrize("by", [1, 2])
def test_growing_is_scipys_dilation(by, beyond):
    mask = np.random.default_rng(0).random((30, 41)) < 0.02
    expected = ndimage.binary_dilation(mask, np.ones((3, 3)), by, border_value=beyond)
    np.testing.assert_array_equal(_grown(mask, by, beyond=beyond), expected)


def test_real_film_loses_its_label_and_borders(samples):
    pixels = read_mammogram(samples / "cbis_dicom/Mass-Test_P_00820_RIGHT_CC.dcm").pixels
    mask = breast_mask(pixels)
    assert pixels[200:1200, :600].max() > np.median(pixels[mask])  # The label.
    assert not mask[:1200, :600].any()
    assert not mask[:100].any()
    assert not mask[-100:].any()
    assert mask[2000:3000, 1500:2300].all()


def oblique_view():
    """Tissue that runs into the top left corner, as the pectoral muscle does."""
    rows, columns = np.indices((1600, 1000))
    breast = half_disc(rows.shape, 600) | (columns < 400 - rows / 2)
    return rows, columns, breast, np.where(breast, 0.6, 0.0)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("name", ["rounded corner", "hairline at the end", "hairline at the side"])
def test_white_at_the_films_edge_is_not_tissue(name, turns):
    rows, columns, breast, pixels = oblique_view()
    white = {
        "rounded corner": rows + columns < 25,
        "hairline at the end": rows == 20,
        "hairline at the side": columns == 0,
    }[name]
    if name == "hairline at the end":
        pixels[:20] = 0
    pixels = np.rot90(np.where(white, 1, pixels), turns).astype(np.float32)
    mask = breast_mask(pixels)
    assert pixels[mask].max() == np.float32(0.6)
    assert mask.sum() > 0.97 * breast.sum()


def test_tissue_that_saturates_gradually_in_a_corner_is_kept():
    rows, columns, breast, pixels = oblique_view()
    pixels = np.maximum(pixels, np.minimum(1, 1.5 - 0.025 * np.hypot(rows, columns)))
    mask = breast_mask(pixels.astype(np.float32))
    assert mask[:100, :100].all()
    assert mask[breast[:, 0], 0].all()


def test_saturated_muscle_beside_black_padding_is_kept():
    rows, columns, _, pixels = oblique_view()
    muscle = columns < 320 - rows / 2
    pixels = np.pad(np.where(muscle, 1, pixels), ((0, 0), (200, 0))).astype(np.float32)
    assert breast_mask(pixels)[:60, 260:310].all()


def test_real_digital_images_keep_their_tissue_up_to_the_chest_wall(samples):
    paths = sorted((samples / "kau/images").iterdir())
    assert len(paths) == 18
    for path in paths:
        pixels = read_mammogram(path).pixels
        # The middle third lies within every breast; the mask may drop the belly's fold below it.
        rows = np.s_[len(pixels) // 3 : 2 * len(pixels) // 3]
        columns = np.s_[-300:] if path.stem.endswith("R") else np.s_[:300]
        assert breast_mask(pixels)[rows, columns].all(), path.name


@pytest.mark.parametrize(
    ("name", "brightest"),
    [
        ("Mass-Training_P_00001_LEFT_MLO.png", 0.71),
        ("Mass-Training_P_00264_LEFT_MLO.png", 0.71),
        ("Mass_P_00009_RIGHT_MLO.jpg", 0.96),
    ],
)
def test_real_films_lose_their_white_corners_and_hairlines(samples, name, brightest):
    pixels = read_mammogram(samples / "cbis/images" / name).pixels
    assert pixels.max() == 1
    assert 0.6 < pixels[breast_mask(pixels)].max() < brightest
