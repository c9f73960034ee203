import logging
import pickle
import warnings
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from mammostyle.imaging import syntaxes
from mammostyle.imaging.header import PHANTOM_MARK, UnusableImage, read_header, reading
from mammostyle.imaging.write import write_png
from tests.imaging.files import dicom, item, jpeg, lossless_jpeg, noise, png


def refusal(path):
    with pytest.raises(UnusableImage) as caught:
        read_header(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(path) in str(error)
    assert str(path) not in error.reason
    return error.reason


DETECTOR = {"ImagerPixelSpacing": [0.1, 0.1]}
FACTOR = {"EstimatedRadiographicMagnificationFactor": 2}
DISTANCES = {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 330}
EXPORTED = {
    "SOPClassUID": uid.SecondaryCaptureImageStorage,
    "Modality": "MG",
    "BodyPartExamined": "BREAST",
    "PixelSpacing": [5, 5],
}


@pytest.mark.parametrize(
    ("tags", "field", "expected"),
    [
        ({}, "side", None),
        ({"ImageLaterality": "L", "Laterality": "R"}, "side", "L"),
        ({"Laterality": "R"}, "side", "R"),
        ({"ViewPosition": "CC"}, "view", "CC"),
        ({"ViewCodeSequence": [item(CodeValue="399368009")]}, "view", "MLO"),
        ({"PatientOrientation": "MLO"}, "view", "MLO"),
        ({"PatientOrientation": ["A", "R"]}, "view", None),
        ({"Manufacturer": "A", "ManufacturerModelName": "B"}, "scanner", "A B"),
        ({"Manufacturer": ""}, "scanner", None),
        ({"ImagerPixelSpacing": [0.07, 0.07], "PixelSpacing": [1, 1]}, "spacing_mm", 0.07),
        ({"PixelSpacing": [0, 0]}, "spacing_mm", None),
        ({"PresentationIntentType": "FOR PROCESSING"}, "for_processing", True),
        (DETECTOR | FACTOR, "spacing_mm", 0.05),
        (DETECTOR | FACTOR | {"PixelSpacing": [0.1, 0.1]}, "spacing_mm", 0.05),
        (DETECTOR | FACTOR | {"PixelSpacing": [0.06, 0.06]}, "spacing_mm", 0.06),
        (DETECTOR | DISTANCES, "spacing_mm", 0.05),
        (DETECTOR | DISTANCES | {"DistanceSourceToPatient": 0}, "spacing_mm", 0.1),
        (DETECTOR | {"EstimatedRadiographicMagnificationFactor": 0}, "spacing_mm", 0.1),
        ({"ImagerPixelSpacing": [0.1, 0.2]}, "spacing_mm", None),
        ({"ViewCodeSequence": [item(CodeValue="R-10230")]}, "view", "LMO"),
        ({}, "screenshot", False),
        (EXPORTED, "screenshot", False),
        (EXPORTED | {"BodyPartExamined": "", "ViewPosition": "MLO"}, "screenshot", False),
        (EXPORTED | {"BodyPartExamined": "CHEST"}, "screenshot", True),
        (EXPORTED | {"Modality": "OT"}, "screenshot", True),
        (EXPORTED | {"PixelSpacing": [0.1, 0.1]}, "screenshot", True),
        (EXPORTED | {"bits": 8}, "screenshot", True),
        ({"ImageComments": PHANTOM_MARK}, "phantom", True),
    ],
)
def test_tags_of_a_file_without_extension(tmp_path, tags, field, expected):
    path = dicom(tmp_path / "IM1", noise(tags.get("bits", 12)), **tags)
    assert getattr(read_header(path), field) == expected


def test_vindr_uids_and_missing_class_are_read_in_silence(tmp_path, caplog):
    path = dicom(tmp_path / "a.dicom", noise())
    with warnings.catch_warnings(action="ignore"):
        dataset = pydicom.dcmread(path)
        del dataset.SOPClassUID
        dataset.StudyInstanceUID = "0f" * 16
        dataset.save_as(path)
    caplog.clear()
    with warnings.catch_warnings(action="error"):
        assert read_header(path).study_uid == "0f" * 16
    assert not caplog.records


def test_overlapping_reads_are_silent_until_the_last_one_ends(tmp_path, caplog, recwarn):
    def remark(text):
        logging.getLogger("pydicom").warning(text)
        warnings.warn(text, stacklevel=1)

    with ExitStack() as first:
        first.enter_context(reading(tmp_path))
        with reading(tmp_path):
            first.close()
            remark("during")
    remark("after")
    assert caplog.messages == [str(each.message) for each in recwarn] == ["after"]


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"NumberOfFrames": 3, "Rows": 16}, "multi-frame"),
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "tomosynthesis"),
        ({"PhotometricInterpretation": "RGB", "SamplesPerPixel": 3}, "colour"),
        ({"Rows": 20_000, "Columns": 20_000}, "100 megapixels"),
        ({"Rows": 49}, "truncated"),
        ({"DirectoryRecordSequence": []}, "DICOMDIR"),
        ({"syntax": uid.MPEG2MPML, "stream": b"\xff\xd9"}, "no decoder for transfer syntax"),
        ({"syntax": uid.JPEGLosslessSV1, "stream": lossless_jpeg(noise(), 12)[:900]}, "ends early"),
    ],
)
def test_unusable_dicom(tmp_path, tags, reason):
    assert reason in refusal(dicom(tmp_path / "a.dcm", noise(), bits=12, **tags))


def test_files_that_hold_no_image(tmp_path):
    path = dicom(tmp_path / "a.dcm", noise())
    report = pydicom.dcmread(path)
    del report.Rows, report.PixelData
    report.save_as(path)
    assert "report" in refusal(path)
    path.write_text("file,person")
    assert "not a DICOM, PNG" in refusal(path)
    assert "no such file" in refusal(tmp_path / "missing.png")


def test_missing_decoder_is_named_with_its_package(tmp_path, monkeypatch):
    stream = lossless_jpeg(noise(), 12)
    path = dicom(tmp_path / "a.dcm", noise(), syntax=uid.JPEGLosslessSV1, stream=stream)
    monkeypatch.setattr(syntaxes, "get_decoder", lambda _: SimpleNamespace(available_plugins=()))
    assert "(1.2.840.10008.1.2.4.70); run pip install python-gdcm" in refusal(path)


@pytest.mark.parametrize("name", ["plain.dcm", "rle.dcm", "a.png", "a.tif", "a.jpg"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    path = tmp_path / name
    if name.endswith("dcm"):
        dicom(
            path, noise(), syntax=uid.RLELossless if "rle" in name else uid.ImplicitVRLittleEndian
        )
    else:
        Image.fromarray(noise(8)).save(path)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 8, 37):
        path.write_bytes(whole[:length])
        assert refusal(path)


def test_fingerprint_ignores_metadata(tmp_path):
    a = dicom(tmp_path / "a", noise(), PatientID="A")
    b = dicom(tmp_path / "b", noise(), PatientID="Other", syntax=uid.ImplicitVRLittleEndian)
    assert read_header(a).fingerprint == read_header(b).fingerprint
    write_png(a, noise() / 4095)
    write_png(b, noise() / 4095, phantom=True)
    assert read_header(a).fingerprint == read_header(b).fingerprint
    assert (read_header(a).phantom, read_header(b).phantom) == (False, True)


def test_fingerprint_sees_a_small_difference_on_a_black_background(tmp_path):
    prints = set()
    for row in range(500, 530, 5):
        values = np.zeros((1500, 1000), np.uint16)
        values[:48, :40] = noise()  # The same label in every image.
        values[row, 7] = 900
        prints.add(read_header(dicom(tmp_path / "a", values)).fingerprint)
    assert len(prints) == 6


def test_content_outranks_the_extension(tmp_path):
    (tmp_path / "a.png").write_bytes(jpeg(noise(8)))
    header = read_header(tmp_path / "a.png")
    assert (header.format, header.shape, header.lossy) == ("jpeg", (48, 40), True)
    assert read_header(png(tmp_path / "b.dcm", noise())).bits == 16
