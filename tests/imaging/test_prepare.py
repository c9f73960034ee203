from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.exposure import equalize_hist, rescale_intensity

from mammostyle.errors import UserError
from mammostyle.imaging.geometry import Geometry
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Prepared, Preprocessing, locate, prepare
from tests.imaging.files import dicom, half_disc, jpeg, noise, png

BREAST = half_disc()
VALUES = (100 + noise(6, BREAST.shape)) * BREAST
SMALL = Preprocessing(patch_size=32, stride=32)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("mask", "Otsu"),
        ("window", "soft"),
        ("stride", 0),
        ("patch_size", 2.5),
        ("min_tissue", 99),
        ("spacing_mm", float("nan")),
        ("long_side", 100),
        ("equalise", "no"),
    ],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(UserError, match=f"data.{key}={value}"):
        Preprocessing(**{key: value})


def test_pixels_outrank_the_side_tag_and_the_flip_can_be_undone(tmp_path):
    path = dicom(tmp_path / "a", VALUES[:, ::-1].copy(), ImageLaterality="L")
    prepared = prepare(path, SMALL)
    assert_array_equal(prepared.mask[:400, :300], BREAST)
    expected = np.where(BREAST, (VALUES - 100.0) / 63, 0)
    assert_allclose(prepared.geometry.undo(prepared.pixels), expected[:, ::-1], atol=1e-6)
    assert not prepare(path, Preprocessing(orient="tag", fit="none")).geometry.flipped


@pytest.mark.parametrize("mask", ["breast", "otsu", "none"])
def test_monochrome1_padding_stays_out_of_the_statistics(tmp_path, mask):
    dense = half_disc(radius=100)
    values = np.select([dense, BREAST], [2000, 6000], 10000).astype(np.uint16)
    tags = {"PhotometricInterpretation": "MONOCHROME1", "PixelPaddingValue": 10000}
    path = dicom(tmp_path / "a", values, bits=14, **tags)
    prepared = prepare(path, Preprocessing(mask=mask, fit="none"))
    assert_array_equal(prepared.mask, dense if mask == "otsu" else BREAST)
    assert_allclose(prepared.pixels, dense, atol=1e-6)


def test_a_window_that_lifts_the_background_adds_no_patches(tmp_path):
    path = dicom(
        tmp_path / "a", VALUES, WindowCenter=128, WindowWidth=256, VOILUTFunction="SIGMOID"
    )
    windowed = Preprocessing(window="auto", mask="none", patch_size=32, stride=32)
    origins = patch_origins(prepare(path, windowed), windowed)
    assert len(origins) > 0
    assert_array_equal(origins, patch_origins(prepare(path, SMALL), SMALL))


@pytest.mark.parametrize(
    ("settings", "spacing_mm", "resampled", "shape"),
    [
        ({}, None, (400, 300), (2224, 2224)),
        ({"long_side": 2294, "enlarge": True}, None, (2294, 1720), (2470, 2224)),
        ({"long_side": 2400, "enlarge": True, "fit": "crop"}, None, (2400, 1800), (2224, 2224)),
        ({"fit": "resize"}, None, (2224, 1668), (2224, 2224)),
        ({"spacing_mm": 1, "long_side": 800, "fit": "none"}, 0.5, (200, 150), (200, 150)),
        ({"spacing_mm": 1, "long_side": 320, "fit": "none"}, None, (320, 240), (320, 240)),
    ],
)
def test_sizes(tmp_path, settings, spacing_mm, resampled, shape):
    prepared = prepare(
        png(tmp_path / "a", VALUES), Preprocessing(**settings), spacing_mm=spacing_mm
    )
    assert (prepared.geometry.resampled, prepared.pixels.shape) == (resampled, shape)
    assert not prepared.pixels[~prepared.mask].any()


@pytest.mark.parametrize(
    ("settings", "key"),
    [({"spacing_mm": 0.1}, "source.spacing_mm"), ({"long_side": 401}, "data.enlarge")],
)
def test_a_scale_is_never_guessed(tmp_path, settings, key):
    with pytest.raises(UnusableImage, match=key):
        prepare(png(tmp_path / "a", VALUES), Preprocessing(**settings))


@pytest.mark.parametrize("spacing_mm", [70, 0.00007])
def test_spacing_in_another_unit_is_refused(tmp_path, spacing_mm):
    with pytest.raises(UserError, match="implausible pixel spacing"):
        prepare(png(tmp_path / "a", VALUES), Preprocessing(spacing_mm=0.1), spacing_mm=spacing_mm)


def test_percentiles_ignore_a_hot_pixel(tmp_path):
    values = VALUES.copy()
    values[200, 50] = 255
    prepared = prepare(png(tmp_path / "a", values), Preprocessing(normalise="percentile"))
    assert_allclose(np.multiply(astuple(prepared.intensity_range), 255), [100, 170, 0], rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (100, 80)])
def test_a_blank_image_warns_and_gives_no_patches(tmp_path, shape):
    prepared = prepare(png(tmp_path / "a", np.zeros(shape, np.uint8)), SMALL)
    assert "may be blank" in prepared.warnings[0]
    assert cut_patches(prepared, patch_origins(prepared, SMALL), SMALL).shape == (0, 32, 32)


@pytest.mark.parametrize("mask", ["breast", "otsu", "none"])
def test_an_inverted_image_is_refused(tmp_path, mask):
    settings = Preprocessing(mask=mask, fit="none", orient="none")
    assert prepare(png(tmp_path / "a", VALUES), settings).warnings == ()
    with pytest.raises(UnusableImage, match="looks inverted"):
        prepare(png(tmp_path / "b", 255 - VALUES), settings)


@pytest.mark.parametrize("level", [1, 255])
def test_a_lesion_mask_is_refused(tmp_path, level):
    values = (BREAST * level).astype(np.uint8)
    for path in (png(tmp_path / "a", values), dicom(tmp_path / "b", values)):
        with pytest.raises(UnusableImage, match="looks like a mask"):
            prepare(path, SMALL)


def test_a_mask_saved_as_jpeg_is_refused_but_a_bright_breast_is_not(tmp_path):
    path = tmp_path / "a.jpg"
    path.write_bytes(jpeg(BREAST * np.uint8(255)))
    with pytest.raises(UnusableImage, match="looks like a mask"):
        prepare(path, SMALL)
    path.write_bytes(jpeg((220 + noise(5, BREAST.shape)) * BREAST))
    assert prepare(path, SMALL).warnings == ()


def test_grid_keeps_99_percent_tissue_and_equalises_as_scikit_image():
    mask = np.ones((20, 20), bool)
    mask[0, 0] = mask[0, 10] = mask[0, 11] = False  # 99% in the first patch, 98% in the second.
    pixels = np.random.default_rng(0).random((20, 20), dtype=np.float32) ** 3
    prepared = Prepared(pixels, mask, Geometry((20, 20), False, (20, 20), (20, 20)))
    settings = Preprocessing(patch_size=10, stride=10)
    origins = patch_origins(prepared, settings)
    assert origins.tolist() == [[0, 0], [10, 0], [10, 10]]
    expected = rescale_intensity(equalize_hist(pixels[10:, :10]), out_range=(0, 1))
    assert_allclose(cut_patches(prepared, origins, settings)[1], expected, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"normalise": "percentile"}, {"long_side": 300}, {"fit": "crop", "stride": 128}],
)
@pytest.mark.parametrize("mirrored", [False, True])
def test_patches_cut_alone_are_those_of_the_whole_image(tmp_path, settings, mirrored):
    values = np.pad(VALUES, ((2100 if "fit" in settings else 0, 0), (0, 0)))
    path = dicom(tmp_path / "a", values[:, ::-1].copy() if mirrored else values)
    settings = Preprocessing(
        **{"patch_size": 96, "stride": 70, "min_tissue": 0.01, "equalise": False, **settings}
    )
    located, whole = locate(path, settings), prepare(path, settings)
    origins = patch_origins(located, settings)
    assert len(origins) > 3
    assert_array_equal(origins, patch_origins(whole, settings))
    expected = [whole.pixels[row : row + 96, column : column + 96] for row, column in origins]
    assert_array_equal(cut_patches(located, origins, settings), expected)


@pytest.mark.parametrize("levels", [2, 3, 17, 256, 257, 4096])
def test_equalising_agrees_with_scikit_image_where_levels_lie_on_bin_edges(levels):
    pixels = np.random.default_rng(levels).integers(levels, size=(64, 64)) / (levels - 1)
    pixels = pixels.astype(np.float32)
    prepared = Prepared(pixels, pixels >= 0, Geometry((64, 64), False, (64, 64), (64, 64)))
    (found,) = cut_patches(prepared, np.array([[0, 0]]), Preprocessing(patch_size=64))
    expected = rescale_intensity(equalize_hist(pixels.astype(float)), out_range=(0, 1))
    assert_allclose(found, expected, rtol=0, atol=1e-7)
