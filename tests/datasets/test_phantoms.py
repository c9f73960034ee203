import hashlib
import re
import zipfile
from itertools import combinations

import numpy as np
import pandas as pd
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.exposure import equalize_hist
from skimage.util import view_as_blocks

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.phantoms import SCANNERS, Finding, grow_anatomy, render, write_phantoms
from mammostyle.datasets.phantoms.cohort import enrol, examine
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing, prepare
from mammostyle.imaging.read import read_lesion_mask, read_mammogram

pytestmark = pytest.mark.slow

PEOPLE, LONG_SIDE = 6, 256
LAYOUTS = ["vdm", "cmmd", "cbis"]


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    for layout in LAYOUTS:
        write_phantoms(layout, folder / layout, people=PEOPLE, long_side=LONG_SIDE)
    return folder


def headers(root):
    with pydicom.config.disable_value_validation():
        return [pydicom.dcmread(path) for path in sorted(root.rglob("*.d*m")) if path.is_file()]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 2**64),
    st.integers(128, 200),
    st.sampled_from(["CC", "MLO"]),
    st.sampled_from("LR"),
)
def test_a_breast_lies_on_its_chest_wall_and_holds_its_lesions(seed, long_side, view, side):
    anatomy = grow_anatomy(seed, long_side=long_side, view=view, side=side)
    breast = anatomy.breast
    assert breast.shape == (long_side, round(0.8 * long_side))
    assert anatomy.spacing_mm * long_side == pytest.approx(240)
    assert ndimage.label(breast)[1] == 1
    wall, far = (0, -1) if side == "L" else (-1, 0)
    assert breast[:, wall].mean() > 0.7
    assert not breast[:, far].any()
    assert [lesion.kind for lesion in anatomy.lesions] == ["mass", "calcification"]
    for lesion in anatomy.lesions:
        x, y, width, height = lesion.box
        assert ndimage.find_objects(lesion.mask.astype(int)) == [
            (slice(y, y + height), slice(x, x + width))
        ]
        assert breast[lesion.mask].all()
    for scanner in SCANNERS.values():
        pixels = render(anatomy, scanner, seed)
        assert pixels.dtype == np.float32
        assert pixels.max() <= 1
        assert np.array_equal(pixels > 0, breast)


@pytest.mark.parametrize("kind", ["mass", "calcification"])
@pytest.mark.parametrize("malignant", [False, True])
def test_a_lesion_brightens_its_mask_and_leaves_distant_tissue_alone(kind, malignant):
    ill = grow_anatomy(3, side="R", findings=[Finding(kind, malignant)])
    added = ill.attenuation - grow_anatomy(3, side="R", findings=()).attenuation
    mask = ill.lesions[0].mask
    assert added[mask].max() > 0.2
    assert added[mask].sum() > 0.8 * added.sum()
    assert not added[ndimage.distance_transform_edt(~mask) * ill.spacing_mm > 25].any()


def test_density_belongs_to_the_person_and_shows_in_the_tissue():
    brightness = {density: [] for density in "ABCD"}
    for seed in range(24):
        anatomy = grow_anatomy(seed, long_side=128, findings=())
        assert grow_anatomy(seed, long_side=128, view="MLO", side="R").density == anatomy.density
        brightness[anatomy.density].append(anatomy.attenuation[anatomy.breast].mean())
    assert (np.diff([np.mean(values) for values in brightness.values()]) > 0.01).all()


def equalised_patches(anatomies, scanner, size, seed=0):
    patches = []
    for number, anatomy in enumerate(anatomies):
        blocks = view_as_blocks(render(anatomy, scanner, seed + number)[:, :384], (size, size))
        patches += [equalize_hist(block) for block in blocks.reshape(-1, size, size) if block.all()]
    return np.array(patches)


def log_band_powers(patches):
    size = patches.shape[-1]
    window = np.outer(np.hanning(size), np.hanning(size))
    power = np.abs(np.fft.fft2((patches - 0.5) * window)) ** 2
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(size)] * 2))
    bands = np.digitize(frequency, [0.06, 0.12, 0.25, 0.4])
    return np.log([power[:, bands == band].mean(axis=1) for band in range(5)]).T


@pytest.fixture(scope="module")
def anatomies():
    return [grow_anatomy(seed, view=["CC", "MLO"][seed % 2]) for seed in range(8)]


@pytest.mark.parametrize("size", [32, 64])
def test_the_spectrum_of_one_equalised_patch_tells_its_scanner(anatomies, size):
    def spectra(people):
        return [log_band_powers(equalised_patches(people, one, size)) for one in SCANNERS.values()]

    known, unknown = spectra(anatomies[:4]), spectra(anatomies[4:])
    # Linear discriminant analysis: the nearest mean, once the scatter is whitened.
    means = np.array([spectrum.mean(axis=0) for spectrum in known])
    precision = np.linalg.inv(sum(np.cov(spectrum.T) for spectrum in known))
    for scanner, spectrum in enumerate(unknown):
        offsets = spectrum[:, None] - means
        guesses = np.einsum("psi,ij,psj->ps", offsets, precision, offsets).argmin(axis=1)
        assert np.mean(guesses == scanner) > 0.95


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_tissue_outweighs_grain_and_style_in_equalised_patches(anatomies):
    patches = {name: equalised_patches(anatomies, one, 32) for name, one in SCANNERS.items()}
    for name, scanner in SCANNERS.items():
        retaken = equalised_patches(anatomies, scanner, 32, seed=100)
        assert 0.85 < correlation(patches[name], retaken) < 1
    for first, second in combinations(patches.values(), 2):
        assert correlation(first, second) > 0.7


def digests(root):
    files = [path for path in root.rglob("*") if path.is_file()]
    return {path.relative_to(root): hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_seed_decides_every_byte(trees, tmp_path, layout):
    write_phantoms(layout, tmp_path / "again", people=PEOPLE, long_side=LONG_SIDE)
    assert digests(tmp_path / "again") == digests(trees / layout)
    write_phantoms(layout, tmp_path / "other", people=1, long_side=LONG_SIDE, seed=1)
    first, other = (
        {image.PixelData for image in headers(root)}
        for root in (trees / layout, tmp_path / "other")
    )
    assert other
    assert not first & other


def test_the_workbook_does_not_record_the_time(trees):
    with zipfile.ZipFile(trees / "cmmd" / "CMMD_clinicaldata_revision.xlsx") as workbook:
        assert {part.date_time[0] for part in workbook.infolist()} == {1980}
        assert workbook.read("docProps/core.xml").count(b"2000-01-01T00:00:00Z") == 2


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_vindr_has_the_quirks_of_its_anonymiser_and_its_scanners(trees):
    images = headers(trees / "vdm")
    for image in images:
        assert "PatientID" not in image
        assert "SOPClassUID" not in image
        assert image.file_meta.MediaStorageSOPClassUID == "1.2.3.4"
        assert re.fullmatch("[0-9a-f]{32}", image.SOPInstanceUID)
    assert {
        (image.PhotometricInterpretation, image.PresentationLUTShape, image.PixelPaddingValue)
        for image in images
    } == {("MONOCHROME2", "IDENTITY", 0), ("MONOCHROME1", "INVERSE", 10000)}
    assert {image["WindowCenter"].VM for image in images} == {1, 5}


def test_cmmd_has_a_duplicate_a_deep_person_and_a_mirrored_image(trees):
    images = headers(trees / "cmmd")
    assert {image.VOILUTFunction for image in images} == {"SIGMOID"}
    assert {image.PatientID for image in images if image.BitsStored == 16} == {"D1-2002"}
    original, duplicate = (
        [image.PixelData for image in images if image.PatientID == person]
        for person in ("D1-2001", "D2-2006")
    )
    assert len(original) == 2
    assert original == duplicate
    mirrored = [i for i in images if i.pixel_array[:, 0].any() != (i.ImageLaterality == "L")]
    assert [image.PatientID for image in mirrored] == ["D1-2003"]


def test_cbis_has_two_dialects_a_leak_and_a_resized_mask(trees):
    images = headers(trees / "cbis")
    assert {image.file_meta.TransferSyntaxUID for image in images} == {"1.2.840.10008.1.2"}
    assert {(image.PatientID.endswith(".dcm"), "Laterality" in image) for image in images} == {
        (False, True),
        (True, False),
    }
    masks = {image.pixel_array.shape for image in images if image.BitsStored == 8}
    assert masks == {(256, 205), (248, 199)}
    train, test = (
        set(pd.concat(map(pd.read_csv, (trees / "cbis").glob(f"*_{split}_set.csv"))).patient_id)
        for split in ("train", "test")
    )
    assert train & test == {"P_00002"}


@pytest.fixture(scope="module")
def read_back(trees):
    """Each layout's records, with the person and the exposure that their pixels resemble most."""
    matches = {layout: [] for layout in LAYOUTS}
    for layout in LAYOUTS:
        truth = [
            (person, exposure)
            for person in enrol(layout, PEOPLE, seed=0)
            for exposure in examine(person, layout, LONG_SIDE)
        ]
        for record in read_domain(layout, trees / layout).records:
            pixels = read_mammogram(record.path).pixels
            if (record.person, record.view) == ("D1-2003", "CC"):
                pixels = pixels[:, ::-1]
            person, exposure = max(truth, key=lambda pair: correlation(pixels, pair[1].pixels))
            matches[layout].append((record, pixels, person, exposure))
    return matches


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_readers_give_back_people_sides_views_and_pixels(read_back, layout):
    # Twelve, and two more: a second breast or, in CBIS-DDSM, films that are filed twice.
    assert len(read_back[layout]) == 14
    assert len({record.person for record, *_ in read_back[layout]}) == PEOPLE
    assert len({(record.person, one.number) for record, _, one, _ in read_back[layout]}) == PEOPLE
    for record, pixels, person, exposure in read_back[layout]:
        assert record.phantom
        assert (record.side, record.view) == (exposure.side, exposure.view)
        assert record.spacing_mm == 240 / 256
        expected, compared = exposure.pixels, np.ones(pixels.shape, bool)
        if (layout, person.number) == ("vdm", 2):
            # Inverted about the padding value, but read over the whole range of 14 bits.
            expected = (1 - (1 - expected) * 10000 / 16383) * exposure.anatomy.breast
        if layout == "cbis":
            compared = exposure.anatomy.breast.copy()
            compared[:4] = compared[-4:] = False
        half_level = {"vdm": 0.5 / 4095, "cmmd": 0.5 / 255, "cbis": 0.5 / 65535}[layout]
        assert np.abs(pixels - expected)[compared].max() < half_level + 1e-6


def test_no_two_datasets_share_a_person():
    assert len({person.seed for layout in LAYOUTS for person in enrol(layout, 48, 0)}) == 3 * 48


@pytest.mark.parametrize(
    ("layout", "labels"),
    [
        ("vdm", {None: "BI-RADS 1", False: "BI-RADS 3", True: "BI-RADS 5"}),
        ("cmmd", {None: None, False: "benign", True: "malignant"}),
        ("cbis", {False: "benign", True: "malignant"}),
    ],
)
def test_the_readers_give_back_labels(read_back, layout, labels):
    assert {record.label for record, *_ in read_back[layout]} == set(labels.values())
    for record, _, _, exposure in read_back[layout]:
        worst = max((lesion.malignant for lesion in exposure.anatomy.lesions), default=None)
        assert record.label == labels[worst]


def test_the_readers_give_back_lesions_and_density(read_back):
    for record, _, _, exposure in read_back["vdm"]:
        assert record.boxes == tuple(lesion.box for lesion in exposure.anatomy.lesions)
        assert record.density == exposure.anatomy.density
    for record, pixels, person, exposure in read_back["cbis"]:
        (path,) = record.masks
        mask = read_lesion_mask(path, pixels.shape)
        truth = {lesion.kind: lesion.mask for lesion in exposure.anatomy.lesions}
        expected = truth[record.extra["abnormality_type"]]
        overlap = (mask & expected).sum() / (mask | expected).sum()
        assert overlap > 0.85 if person.number == 1 else overlap == 1
        assert "ABCD"[int(record.density) - 1] == exposure.anatomy.density


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_breast_mask_leaves_out_labels_and_borders(read_back, layout):
    for record, pixels, _, exposure in read_back[layout]:
        breast = exposure.anatomy.breast
        border, label = pixels == 1, (pixels > 0.5) & (pixels < 1) & ~breast
        assert border.any() == label.any() == (layout == "cbis")
        # Every breast, the one that faces against its tag too, is turned to face right.
        turned = prepare(record.path, Preprocessing(fit="none")).mask
        mask = turned if exposure.side == "L" else turned[:, ::-1]
        assert not mask[border | label].any()
        assert (mask & breast).sum() / (mask | breast).sum() > 0.95


def test_the_tables_have_the_real_columns(trees, samples):
    tables = [*(trees / "cbis").glob("*.csv"), *(trees / "cmmd").glob("*.xlsx")]
    assert len(tables) == 5
    for table in tables:
        read = pd.read_csv if table.suffix == ".csv" else pd.read_excel
        (real,) = (samples / "tables").rglob(table.name)
        assert list(read(table).columns) == list(read(real).columns)


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        ("folder", {}, "'folder'; choose from vdm, cmmd, cbis"),
        ("vdm", {"people": 0}, "at least 1, not 0"),
        ("cbis", {"long_side": 64}, "128 to 4096 pixels, not 64"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, layout, options, message):
    with pytest.raises(UserError, match=message):
        write_phantoms(layout, tmp_path / "tree", **options)
    assert not (tmp_path / "tree").exists()


def test_phantoms_never_go_into_an_existing_folder(tmp_path):
    with pytest.raises(UserError, match="exists already"):
        write_phantoms("vdm", tmp_path)
