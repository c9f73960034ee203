import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.imaging.mask import air_is_bright, breast_mask, chest_wall_is_right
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
        mask = breast_mask(pixels)
        rows = np.s_[len(pixels) // 3 : 2 * len(pixels) // 3]  # Within every breast.
        columns = np.s_[-300:] if path.stem.endswith("R") else np.s_[:300]
        assert mask[rows, columns].all(), path.name
        # These images show nothing but the patient, nipples and folds included.
        assert mask[::4, ::4][pixels[::4, ::4] > 0.05].mean() > 0.997, path.name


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


ROWS, COLUMNS = np.indices((400, 300))
RADIUS = np.hypot(ROWS - 200, COLUMNS)
BREAST = RADIUS < 170
NIPPLE = np.hypot(ROWS - 200, COLUMNS - 176) < 10
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.2, ROWS.shape), 2)
TISSUES = {
    "chest-wall strip": BREAST & (COLUMNS < 14),
    "steep muscle": BREAST & (COLUMNS < 24 - 0.04 * ROWS) & (ROWS < 300),
    "muscle": BREAST & (COLUMNS < 90 - 0.4 * ROWS),
    "skin line": BREAST & (RADIUS > 167),
    "thickened skin": BREAST & (RADIUS > 161),
    "area behind the nipple": BREAST & (np.hypot(ROWS - 200, COLUMNS - 170) < 25),
    "nipple": NIPPLE,
    "inframammary fold": (ROWS > 360) & (COLUMNS < 0.5 * (ROWS - 330)),
    "implant": RADIUS < 110,
}


def drawn(breast=BREAST):
    return np.where(breast, 0.4 + TEXTURE, 0).astype(np.float32)


@pytest.mark.parametrize("level", [0.6, 0.8, 1])
@pytest.mark.parametrize("name", TISSUES)
def test_brightness_never_removes_tissue(name, level):
    tissue = TISSUES[name]
    pixels = np.where(tissue, np.minimum(level + TEXTURE, 1), drawn()).astype(np.float32)
    mask = breast_mask(np.pad(pixels, 50))[50:-50, 50:-50]
    assert mask[tissue].mean() > 0.97
    assert mask[BREAST].mean() > 0.99
    assert not air_is_bright(pixels)


def test_black_fat_within_the_skin_line_is_kept():
    pixels = drawn()
    pixels[(RADIUS > 160) & (RADIUS < 167) & (abs(ROWS - 200) < 50)] = 0
    pixels[np.hypot(ROWS - 200, COLUMNS) < 40] = 0
    assert breast_mask(pixels)[BREAST].mean() > 0.995


def test_a_crop_without_air_is_all_tissue():
    pixels = drawn(True) + np.float32(0.4) * (np.hypot(ROWS - 200, COLUMNS - 150) < 70)
    assert breast_mask(pixels).all()
    assert not air_is_bright(pixels)


@pytest.mark.parametrize("lossy", [False, True])
@pytest.mark.parametrize("level", [0.4, 1])
@pytest.mark.parametrize(("left", "size"), [(512, 24), (512, 44), (530, 32)])
def test_a_name_that_touches_the_skin_is_dropped(left, size, level, lossy):
    breast = half_disc((1200, 900), 510)
    page = Image.new("L", breast.shape[::-1])
    ImageDraw.Draw(page).text((left, 580), "DOE BARBARA", 255, ImageFont.load_default(size))
    ink = np.asarray(page) / 255
    values = np.rint(np.maximum((90 + noise(5, breast.shape)) * breast, 255 * level * ink))
    if lossy:
        Image.fromarray(values.astype(np.uint8)).save(stream := io.BytesIO(), "JPEG", quality=90)
        values = np.asarray(Image.open(stream))
    mask = breast_mask((values / 255).astype(np.float32))
    assert mask[ink > 0.5].mean() < 0.1  # Under one letter of the ten.
    assert mask[breast].mean() > 0.999


def within(rows, columns):
    return (abs(ROWS - 200) < rows) & (columns > COLUMNS)


WHITE_THINGS = {
    "square paddle": within(110, 260) & ~within(95, 215),
    "round paddle": abs(np.hypot(ROWS - 200, COLUMNS - 130) - 100) < 7,
    "collimator": ~within(180, 210),
    "round collimator": RADIUS > 190,
    "askew border": COLUMNS < 12 + 0.03 * (ROWS - 200),
}


@pytest.mark.parametrize("name", WHITE_THINGS)
def test_paddles_and_collimators_are_dropped_with_the_air_in_them(name):
    white = WHITE_THINGS[name]
    pixels = np.where(white, 1, drawn()).astype(np.float32)
    mask = breast_mask(pixels)
    assert mask[RADIUS > 175].mean() < 0.002
    assert mask[BREAST & ~ndimage.binary_dilation(white, iterations=3)].mean() > 0.98
    assert not air_is_bright(pixels)


def test_a_films_glow_along_the_chest_wall_is_dropped():
    breast = RADIUS < 110
    pixels = np.maximum(drawn(breast), 0.2 - 0.01 * COLUMNS).astype(np.float32)
    pixels[20:40, 250:280] = 1
    mask = breast_mask(pixels)
    assert mask[breast].mean() > 0.995
    assert not mask[abs(ROWS - 200) > 150].any()


@pytest.mark.parametrize("level", [0.6, 1])
@pytest.mark.parametrize("corner", [(4, 120), (20, 930), (20, 1050)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_text_on_a_films_glow_is_dropped_with_it(mirrored, corner, level):
    breast = half_disc((1100, 700), 300)
    page = Image.new("L", breast.shape[::-1])
    ImageDraw.Draw(page).text(corner, "MRN 00482213", 255, ImageFont.load_default(34))
    ink = np.asarray(page) / 255
    film = np.maximum((110 + noise(4, breast.shape)) / 255 * breast, 0.15 - np.arange(700) / 330)
    columns = np.s_[:, :: -1 if mirrored else 1]
    mask = breast_mask(np.maximum(film, level * ink)[columns].astype(np.float32))[columns]
    assert not mask[ink > 0].any()
    assert mask[breast].mean() > 0.995


def phantom(seed, long_side, *, film):
    """Pixels and the true mask. A film has fog, a label and a white border."""
    view, side = ("CC", "MLO")[seed % 2], "LR"[seed // 2 % 2]
    anatomy = grow_anatomy(seed, long_side=long_side, view=view, side=side, findings=())
    pixels = render(anatomy, list(SCANNERS.values())[seed % 3], seed)
    if film:
        fog = np.random.default_rng(seed).normal(0.05, 0.003, pixels.shape)
        pixels = np.where(anatomy.breast, pixels, fog).astype(np.float32)
        label = np.s_[long_side // 16 : long_side // 8]
        pixels[label, label if side == "R" else np.s_[-label.stop : -label.start]] = 0.9
        pixels[-(long_side // 64) :] = 1
    return pixels, anatomy.breast & (pixels < 1)


@pytest.mark.parametrize("film", [False, True])
@pytest.mark.parametrize(("seed", "long_side"), list(enumerate([128, 128, 200, 256, 401, 512])))
def test_gamma_mirroring_padding_and_bit_depth_leave_the_mask_alone(seed, long_side, film):
    pixels, breast = phantom(seed, long_side, film=film)
    mask, random = breast_mask(pixels), np.random.default_rng(seed)
    assert (mask != breast).sum() < 0.01 * breast.sum()
    (top, _), (left, _) = padding = random.integers(0, long_side, (2, 2))
    gammas = 0.5, 2, random.uniform(0.5, 2)
    moved = [breast_mask(pixels ** np.float32(gamma)) for gamma in gammas]
    moved.append(breast_mask(pixels[:, ::-1])[:, ::-1])
    for other in moved:
        assert (other != mask).sum() < 0.01 * breast.sum()
    padded = breast_mask(np.pad(pixels, padding))
    assert padded.sum() == mask.sum()
    np.testing.assert_array_equal(padded[top:, left:][: len(mask), : mask.shape[1]], mask)
    stored = np.rint(pixels * 4095)
    np.testing.assert_array_equal(breast_mask(stored / 65535), breast_mask(stored / 4095))


@pytest.mark.parametrize("film", [False, True])
@pytest.mark.parametrize(("seed", "long_side"), list(enumerate([128, 256, 400])))
def test_negatives_are_told_from_mammograms(seed, long_side, film):
    pixels, breast = phantom(seed, long_side, film=film)
    (filling,) = ndimage.find_objects(breast.astype(int))
    for image in (pixels, pixels[filling], np.pad(pixels, long_side // 5, constant_values=1)):
        assert not air_is_bright(image)
        assert air_is_bright(1 - image)


def test_real_negatives_are_told_from_mammograms(samples):
    # The films that come nearest to a wrong verdict: flat, bright breasts that fill the frame.
    films = sorted((samples / "cbis_masses/images").iterdir())
    for path in (films[76], films[89], *sorted((samples / "cdd_masses/images").iterdir())[::60]):
        pixels = read_mammogram(path).pixels
        assert not air_is_bright(pixels), path.name
        assert air_is_bright(1 - pixels), path.name
