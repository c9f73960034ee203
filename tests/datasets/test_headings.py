import pytest
from tiny import dicom, picture, table

from mammostyle.datasets.domains import read_domain
from mammostyle.errors import UserError


def read(root, heading, cells):
    picture(root / "a.png")
    picture(root / "m.png")
    table(root / "labels.csv", f"file;{heading}", f"a.png;{cells}")
    return read_domain("folder", root).records[0]


@pytest.mark.parametrize(
    ("heading", "cells", "field", "value"),
    [
        ("laterality", "Left", "side", "L"),
        ("Laterality;ImageLaterality", "L;R", "side", "R"),
        ("side;laterality", "L;R", "side", "L"),
        ("side;laterality", ";R", "side", "R"),
        ("site;size", "L;R", "side", None),
        ("View Position", "mlo", "view", "MLO"),
        ("pixel_spacing", "0.07", "spacing_mm", 0.07),
        ("Spacing (mm)", "0,07", "spacing_mm", 0.07),
        ("ImagerPixelSpacing", "[0.07, 0.07]", "spacing_mm", 0.07),
        ("box", "[1, 2, 3, 4]", "boxes", ((1, 2, 3, 4),)),
        ("boxes;bbox", ";[1, 2, 3, 4]", "boxes", ()),
        ("X;y", "1;0", "boxes", ()),
        ("Labels", "Benign", "label", "benign"),
        ("Breast density", "c", "density", "C"),
        ("Patient-ID:", "A1", "person", "A1"),
        ("Train/Test", "test", "held_out", "test"),
    ],
)
def test_a_heading_with_one_meaning_is_read(tmp_path, heading, cells, field, value):
    assert getattr(read(tmp_path, heading, cells), field) == value


def test_a_synonym_keeps_its_own_name_for_filters(tmp_path):
    record = read(tmp_path, "mask path", "m.png")
    assert (record.masks, record.extra) == ((tmp_path / "m.png",), {"mask_path": "m.png"})


@pytest.mark.parametrize(
    ("heading", "cells", "message"),
    [
        ("bbox", "[1, 2, 3, 4]", "Rename it to boxes if it holds x, y, width and height"),
        ("x_min;y_min;x_max;y_max", "1;2;3;4", "'x_min', but none named boxes"),
        ("x1;y1;x2;y2", "1;2;3;4", "'x1', but none named boxes"),
        ("X;Y;Width;Height", "1;2;3;4", "'x', but none named boxes"),
        ("segmentation_path", "m.png", "Rename it to mask if it holds the path"),
        ("Spacing (\u00b5m)", "70", "millimetres per pixel"),
        ("spacing_cm", "0.007", "none named spacing"),
        ("spaceing", "0.07", "none named spacing"),
        ("sied", "L", "none named side"),
        ("laterality", "both", "laterality, read as side, is 'both'"),
        ("PixelSpacing", "[0.07, 0.1]", "plain number"),
        ("boxes", "[[0.4,0.3,0.1,0.2]]", "fractions of the image"),
        ("boxes", "[[0.4,0.3,0.9,1.02]]", "fractions of the image"),
        ("boxes;lesion_type", '[[1,1,2,2],[2,2,2,2]];["a","b","c"]', "JSON list of 2"),
    ],
)
def test_a_heading_or_cell_in_doubt_is_refused(tmp_path, heading, cells, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, heading, cells)


def test_a_laterality_against_the_header_may_be_the_cancers(tmp_path):
    dicom(tmp_path / "a.dcm", ImageLaterality="R")
    table(tmp_path / "labels.csv", "file,laterality", "a.dcm,L")
    with pytest.raises(UserError, match="The header says R"):
        read_domain("folder", tmp_path)
