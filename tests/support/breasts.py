"""Small breasts in files, and translators whose effect is known."""

import numpy as np
import torch
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from mammostyle.models.cyclegan.networks import ResnetGenerator

SHAPE = (120, 90)
LESION = np.s_[50:58, 66:76]
BOX = (66.0, 50.0, 10.0, 8.0)


def disc():
    rows, columns = np.indices(SHAPE)
    return np.hypot(rows - 60, columns - 89) < 52


def breast(seed=0):
    """12-bit values: a right-facing breast with a bright lesion, on faintly noisy air."""
    rng = np.random.default_rng(seed)
    values = np.where(disc(), rng.integers(1200, 2000, SHAPE), rng.integers(20, 24, SHAPE))
    values[LESION] += 1200
    return values.astype(np.uint16)


def save_png(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path)
    return path


def save_dicom(path, values, photometric="MONOCHROME2", **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(values, photometric, 12)
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.update({"Modality": "MG", **tags})
    dataset.add_new(0x00090010, "LO", "PRIVATE MAKER")
    dataset.add_new(0x00091001, "LO", "PRIVATE VALUE")
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_clinic(root):
    """Three images of two people, with a mask, a box and ids in every place they can be."""
    save_dicom(
        root / "Meier/1.2.840.77.1",
        4095 - breast(0),
        "MONOCHROME1",
        PatientID="MEIER7",
        PatientName="Meier^Anna",
        PatientBirthDate="19540317",
        InstitutionName="St Elsewhere",
        StudyInstanceUID="1.2.840.77",
        SOPInstanceUID="1.2.840.77.1",
        PatientOrientation=["P", "L"],
        ImageLaterality="R",
        ViewPosition="CC",
        ImagerPixelSpacing=[0.5, 0.5],
    )
    save_png(root / "Meier/scan.png", breast(1) * 16)
    save_png(root / "Okafor.png", breast(2)[:, ::-1] * 16)
    mask = np.zeros(SHAPE, np.uint8)
    mask[LESION] = 255
    save_png(root / "Meier/outline.png", mask)
    (root / "labels.csv").write_text(
        "file,person,label,mask,boxes,split,site,chart\n"
        f'Meier/1.2.840.77.1,MEIER7,malignant,Meier/outline.png,"[{list(BOX)}]",test,north,Meier-1\n'
        "Meier/scan.png,MEIER7,benign,,,test,north,Meier-2\n"
        "Okafor.png,OKAFOR9,benign,,,training,south,Okafor-1\n"
    )
    return root


def generator(seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return ResnetGenerator(width=4, blocks=1).eval()


def halved(images, *, seeds=None, origins=None):
    return images / 2
