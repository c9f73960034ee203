"""What is written reads back with its traits, opens like its source, and is valid."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from pydicom import uid

from mammostyle.imaging.dicom_writer import Derivation, write_dicom
from mammostyle.imaging.header import read_header
from mammostyle.imaging.read import read_mammogram
from tests.imaging.files import SPECIAL, dicom, half_disc, item, jpeg, modified, noise, typed

TISSUE = half_disc((48, 40), 22)
BREAST = np.where(TISSUE, 2400 + noise(9), 0).astype(np.uint16)
KNOWN = {
    "ImageLaterality": "L",
    "ViewPosition": "CC",
    "PatientOrientation": ["A", "R"],
    "ImagerPixelSpacing": [0.07, 0.07],
}
LOSSY = {"LossyImageCompression": "01"}
SOURCES = [
    *SPECIAL.values(),
    {},
    {"ViewPosition": "LMO"},
    {"ViewPosition": "AT"},
    {"SeriesDescription": "L CC C-View"},
    {"SeriesDescription": "L CC Spot"},
    {"EstimatedRadiographicMagnificationFactor": 1.07},
    modified("R-102D6"),
    typed("", "", "LOW_ENERGY"),
    LOSSY,
    LOSSY
    | {"LossyImageCompressionRatio": [4, 9], "LossyImageCompressionMethod": ["ISO_10918_1"] * 2},
]
TRAITS = ("side", "view", "acquisition", "spacing_mm", "lossy")


def traits(path):
    header = read_header(path)
    return {name: getattr(header, name) for name in TRAITS}


def copied(source, change=lambda pixels: pixels):
    path = source.with_name("copy.dcm")
    derivation = Derivation(
        source, "P", "study", "image", "Synthetic: mammostyle 0", **traits(source)
    )
    write_dicom(path, change(read_mammogram(source).pixels), derivation, TISSUE)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("orientation", [["A", "R"], ""])
@pytest.mark.parametrize("tags", SOURCES)
def test_a_copy_has_its_sources_traits_and_is_valid(tmp_path, tags, orientation):
    source = dicom(tmp_path / "a", BREAST, **KNOWN | tags | {"PatientOrientation": orientation})
    path = copied(source)
    assert traits(path) == pytest.approx(traits(source))
    assert not read_header(path).screenshot
    if shutil.which("dciodvfy"):
        dataset = pydicom.dcmread(path)
        del dataset.SyntheticData  # Newer than the validator.
        dataset.save_as(path)
        report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
        assert {"MammographyImageForPresentation", "SCImage"} & set(report.split())
        assert [line for line in report.splitlines() if "Error" in line] == []


def test_other_software_sees_the_kind_and_no_free_text(tmp_path):
    tags = typed("POST_CONTRAST", "MEIER", "LOW_ENERGY") | modified("R-102D7") | SPECIAL["implant"]
    written = pydicom.dcmread(copied(dicom(tmp_path / "a", BREAST, **KNOWN | tags)))
    assert written.ImageType == ["DERIVED", "SECONDARY", "", "", "LOW_ENERGY", "POST_CONTRAST"]
    assert written.ViewCodeSequence[0].ViewModifierCodeSequence[0].CodeValue == "399055006"
    assert written.BreastImplantPresent == "YES"


def test_lossy_history_is_carried_or_measured_but_never_guessed(tmp_path):
    def history(source):
        written = pydicom.dcmread(copied(source))
        return written.get("LossyImageCompression"), written.get("LossyImageCompressionRatio")

    path, stream = tmp_path / "a", jpeg(noise(8))
    assert history(dicom(path, BREAST, **KNOWN)) == ("00", None)
    assert history(dicom(path, BREAST, **KNOWN | LOSSY)) == ("01", None)
    assert history(dicom(path, BREAST, **KNOWN, LossyImageCompressionRatio=12)) == ("01", 12)
    measured = ("01", pytest.approx(48 * 40 / len(stream), rel=0.03))
    dicom(path, noise(8), syntax=uid.JPEGBaseline8Bit, stream=stream, **KNOWN)
    assert history(path) == measured
    path.write_bytes(stream)
    assert history(path) == measured


def ramp():
    table = item(LUTDescriptor=[1024, 2200, 12])
    table.add_new("LUTData", "US", list(range(0, 4096, 4)))
    return table


@pytest.mark.parametrize("change", [lambda x: x, lambda x: 0.1 + x / 16])
@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 2600, "WindowWidth": 900},
        {"WindowCenter": 2700, "WindowWidth": 300},
        {"WindowCenter": 2600, "WindowWidth": 1200, "VOILUTFunction": "SIGMOID"},
        {"WindowCenter": 2600, "WindowWidth": 900, "PhotometricInterpretation": "MONOCHROME1"},
        {"VOILUTSequence": [ramp()]},
    ],
)
def test_tissue_opens_as_it_does_in_the_source(tmp_path, tags, change):
    source = dicom(tmp_path / "a", BREAST, bits=12, **tags)
    before, after = (
        read_mammogram(path, window="auto").pixels for path in (source, copied(source, change))
    )
    assert np.abs(after - before)[TISSUE].max() < 0.02


def test_without_a_window_tissue_fills_the_grey_scale(tmp_path):
    shown = read_mammogram(copied(dicom(tmp_path / "a", BREAST)), window="auto").pixels[TISSUE]
    assert 0 < shown.min() < 0.1
    assert 0.85 < shown.max() < 1
