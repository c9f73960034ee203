import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydicom import uid

from mammostyle.imaging.header import read_header
from mammostyle.imaging.read import read_mammogram
from tests.imaging.files import SPECIAL, dicom, item, modified, noise, typed


@pytest.mark.parametrize(
    ("kind", "tags"),
    [
        *SPECIAL.items(),
        ("standard", {}),
        ("standard", typed("", "LEFT")),
        ("standard", typed("TOMO_2D")),
        ("standard", {"SeriesDescription": "L CC View"}),
        ("standard", {"SeriesDescription": "full mammogram images"}),
        ("standard", {"SeriesDescription": "R MLO Tomosynthesis Combo"}),
        ("standard", {"SeriesDescription": "SYNTHETIC"}),
        ("standard", {"BreastImplantPresent": "NO", "ContrastBolusAgent": "None"}),
        ("standard", {"EstimatedRadiographicMagnificationFactor": 1.073}),
        ("standard", {"PaddleDescription": "24X29 FAST", "ViewPosition": "XCCL"}),
        ("standard", modified("399197002")),  # Rolled.
        ("spot", modified("R-102D7")),
        ("spot", modified("399163009")),
        ("spot", {"PaddleDescription": "7.5cm Spot"}),
        ("spot", {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 440}),
        ("spot", {"SeriesDescription": "L_CC_Mag"}),
        ("implant", modified("399209000")),
        ("implant", {"ViewPosition": "MLOID"}),
        ("implant", SPECIAL["implant"] | SPECIAL["synthetic_2d"]),
        ("synthetic_2d", {"SeriesDescription": "R MLO Intelligent 2D"}),
        ("synthetic_2d", {"SeriesDescription": "V-Preview RCC"}),
        ("synthetic_2d", {"SeriesDescription": "lcc_s-view"}),
        ("contrast", typed("", "LOW_ENERGY")),
        ("contrast", {"ContrastBolusAgent": "Iohexol"}),
        ("stereotactic", typed("POSTFIRE_MINUS")),
        ("stereotactic", typed("TOMO_SCOUT")),
        ("projection", {"SOPClassUID": uid.BreastProjectionXRayImageStorageForPresentation}),
    ],
)
def test_the_kind_of_an_image(tmp_path, kind, tags):
    assert read_header(dicom(tmp_path / "a", noise(), **tags)).acquisition == kind


def test_one_synthetic_frame_of_the_tomosynthesis_class_has_its_frames_attributes(tmp_path):
    shared = item(
        FrameAnatomySequence=[item(FrameLaterality="R")],
        PixelMeasuresSequence=[item(PixelSpacing=[0.09, 0.09])],
    )
    own = item(FrameVOILUTSequence=[item(WindowCenter=100.5, WindowWidth=101)])
    path = dicom(
        tmp_path / "a",
        np.array([[50, 100, 150]], np.uint8),
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        NumberOfFrames=1,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[own],
        **SPECIAL["synthetic_2d"],
    )
    image = read_mammogram(path, window="auto")
    header = image.header
    assert (header.acquisition, header.side, header.spacing_mm) == ("synthetic_2d", "R", 0.09)
    assert_allclose(image.pixels, [[0, 0.5, 1]])
