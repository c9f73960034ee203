import os
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pydicom
import pytest
from breasts import BOX, LESION, SHAPE, breast, disc, halved, save_clinic, save_png
from PIL import Image
from scipy.ndimage import binary_erosion

from mammostyle import RandomTranslation, translate_image
from mammostyle.datasets.domains import read_domain
from mammostyle.errors import UserError
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing, locate
from mammostyle.imaging.read import read_lesion_mask, read_mammogram
from mammostyle.inference.dataset import Recipe, translate_records
from mammostyle.inference.journal import open_journal
from mammostyle.inference.naming import Names
from mammostyle.inference.table import write_labels
from mammostyle.inference.tiling import Tiling
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.translator import identity

WHOLE = Preprocessing(
    normalise="percentile", patch_size=32, stride=16, min_tissue=0.5, equalise=False, enlarge=True
)
ROUNDING = 0.51 / 65535


@pytest.fixture
def records(tmp_path):
    return read_domain("folder", save_clinic(tmp_path / "clinic")).records


def translate(records, folder, *networks, preprocessing=WHOLE, into=None, threads=None, **options):
    recipe = Recipe(Names(), **options)
    translators = [
        TrainedTranslator(each, preprocessing, into, (), Tiling(32, 8)) for each in networks
    ]
    with open_journal(folder, {}) as journal:
        outcome = translate_records(records, translators, recipe, journal, threads)
    write_labels(folder / "labels.csv", outcome.written, recipe, None)
    return outcome, read_domain("folder", folder).records


def pixels(record):
    return read_mammogram(record.path).pixels


@pytest.mark.parametrize("format", ["png", "dicom"])
@pytest.mark.parametrize("change", [{}, {"long_side": 77}, {"long_side": 200}, {"fit": "crop"}])
def test_the_identity_into_the_same_range_gives_back_all_tissue(records, tmp_path, format, change):
    settings = replace(WHOLE, **change)
    for index, source in enumerate(records):
        image = locate(source.path, settings)
        options = {"preprocessing": settings, "into": image.intensity_range, "format": format}
        _, (result,) = translate([source], tmp_path / str(index), identity, **options)
        tissue = disc()[:, ::-1] if source.file == "Okafor.png" else disc()
        assert np.abs(pixels(result) - pixels(source))[tissue].max() < ROUNDING


@pytest.mark.parametrize("strength", [1, 0.3, 0])
@pytest.mark.parametrize("white", [4095, 65520])
def test_the_output_lies_in_the_targets_range_on_its_background(tmp_path, strength, white):
    stored = np.where(disc(), breast(), 20) * (white // 4095)
    save_png(tmp_path / "in/a.png", stored.astype(np.uint16))
    options = {"preprocessing": replace(WHOLE, normalise="minmax"), "strength": strength}
    records = read_domain("folder", tmp_path / "in").records
    target = IntensityRange(0.2, 0.8, background=0.1)
    _, (result,) = translate(records, tmp_path / "t", halved, into=target, **options)
    source = stored / 65535
    low, high = source[disc()].min(), source[disc()].max()
    full = np.where(disc(), 0.2 + 0.6 * (source - low) / (high - low) / 2, 0.1)
    assert np.abs(pixels(result) - (source + strength * (full - source))).max() < ROUNDING


@pytest.mark.parametrize("mask", ["breast", "otsu"])
@pytest.mark.parametrize("strength", [1, 0])
def test_no_name_or_border_survives_and_no_fat_is_lost(tmp_path, mask, strength):
    stored, fat = breast() * 16, disc() & ~binary_erosion(disc(), iterations=8, border_value=1)
    stored[fat] //= 4
    for column in range(8, 28, 4):
        stored[6:14, column : column + 2] = 65535
    stored[:, :2] = 65535
    save_png(tmp_path / "in/a.png", stored)
    records = read_domain("folder", tmp_path / "in").records
    options = {"preprocessing": replace(WHOLE, mask=mask), "into": IntensityRange(0.5, 0.8)}
    _, (result,) = translate(records, tmp_path / "t", identity, strength=strength, **options)
    (background,) = np.unique(pixels(result)[~disc()])
    assert background < 0.01
    assert pixels(result)[fat].min() > 0.05


@pytest.mark.parametrize("long_side", [None, 50, 200])
def test_a_lesion_stays_under_its_marks(records, tmp_path, long_side):
    def dims_lesions(images, *, seeds=None, origins=None):
        return images - 0.05 - 0.2 * (images > 0.55)

    settings = replace(WHOLE, long_side=long_side)
    options = {"preprocessing": settings, "into": locate(records[0].path, WHOLE).intensity_range}
    _, (result, *_) = translate(records, tmp_path / "t", dims_lesions, **options)
    change = pixels(records[0]) - pixels(result)
    assert change[binary_erosion(disc(), iterations=3)].min() > 0.01

    dimmed = np.argwhere(change > (change.max() + np.median(change[disc()])) / 2)
    marked = np.argwhere(read_lesion_mask(result.masks[0], SHAPE))
    assert marked.min(0).tolist() == [LESION[0].start, LESION[1].start]
    assert len(marked) == 80
    assert dimmed.mean(0) == pytest.approx(marked.mean(0), abs=1)
    assert result.boxes == (BOX,)


def test_patches_carry_their_part_of_a_lesion(records, tmp_path):
    settings = replace(WHOLE, equalise=True, min_tissue=0.99)
    _, results = translate(records[:1], tmp_path / "t", identity, preprocessing=settings)
    patch = next(r for r in results if (r.extra["row"], r.extra["column"]) == ("32", "0"))
    # Mirrored, the lesion's columns 66 to 76 of 90 become 14 to 24.
    assert patch.boxes == ((14, 18, 10, 8),)
    lesion = read_lesion_mask(patch.masks[0], (32, 32))
    assert lesion.sum() == lesion[18:26, 14:24].sum() == 80
    assert pixels(patch)[lesion].min() > pixels(patch)[~lesion].max()


def test_variants_differ_and_depend_on_nothing_but_the_seed(records, tmp_path):
    def by_seed(images, *, seeds=None, origins=None):
        return images * (seeds[0] % 1000 / 1000)

    _, together = translate(records, tmp_path / "a", by_seed, variants=2)
    _, alone = translate(records[2:], tmp_path / "b", by_seed, variants=2)
    _, other = translate(records[2:], tmp_path / "c", by_seed, variants=2, seed=1)
    assert [each.file for each in alone] == ["Okafor_v1.png", "Okafor_v2.png"]
    assert [each.fingerprint for each in alone] == [each.fingerprint for each in together[4:]]
    assert len({each.fingerprint for each in (*together, *other)}) == 8


def test_devices_work_at_once_and_each_on_one_image(records, tmp_path):
    meeting = threading.Barrier(2, timeout=30)

    def device():
        busy, met = threading.Lock(), []

        def translator(images, *, seeds=None, origins=None):
            assert busy.acquire(blocking=False)
            if not met:
                met.append(meeting.wait())
            busy.release()
            return images / 2

        return translator

    _, shared = translate(records, tmp_path / "a", device(), device())
    _, single = translate(records, tmp_path / "b", halved)
    assert [each.fingerprint for each in shared] == [each.fingerprint for each in single]


def test_it_carries_on_and_redoes_only_what_is_missing_or_changed(records, tmp_path):
    folder, seen = tmp_path / "t", set()

    def fails_on_the_second(images, *, seeds=None, origins=None):
        seen.update(seeds)
        if len(seen) > 1:
            raise KeyboardInterrupt
        return images / 2

    with pytest.raises(KeyboardInterrupt):
        translate(records, folder, fails_on_the_second, threads=1)
    assert not (folder / "labels.csv").exists()
    outcome, results = translate(records, folder, halved)
    _, unbroken = translate(records, tmp_path / "u", halved)
    assert outcome.resumed == 1
    assert [each.fingerprint for each in results] == [each.fingerprint for each in unbroken]

    results[0].masks[0].unlink()
    save_png(records[1].path, breast(9) * 16)
    assert (
        translate(read_domain("folder", tmp_path / "clinic").records, folder, halved)[0].resumed
        == 1
    )


def test_a_change_that_the_fingerprint_misses_replaces_the_output(tmp_path):
    path, folder = tmp_path / "in/large.tif", tmp_path / "t"
    path.parent.mkdir()
    levels = np.random.default_rng(0).integers(20_000, 60_000, (800, 800), np.uint16)
    Image.fromarray(levels).save(path)
    options = {"preprocessing": replace(WHOLE, mask="none", long_side=32)}
    (before,), status = read_domain("folder", path.parent).records, path.stat()
    named = pixels(translate([before], folder, halved, **options)[1][0])

    levels[20:24, 100:200] = 0
    Image.fromarray(levels).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    (after,) = read_domain("folder", path.parent).records
    assert (after, path.stat().st_size) == (before, status.st_size)
    painted = pixels(translate([after], folder, halved, **options)[1][0])
    assert painted[20:24, 100:200].max() == 0 < named[20:24, 100:200].mean()


@pytest.mark.parametrize("format", ["png", "dicom"])
def test_an_output_that_is_empty_or_cut_short_is_written_again(records, tmp_path, format):
    _, written = translate(records, tmp_path / "t", halved, format=format)
    whole = [each.path.read_bytes() for each in written]
    written[0].path.write_bytes(b"")
    written[1].path.write_bytes(whole[1][:-100])
    assert translate(records, tmp_path / "t", halved, format=format)[0].resumed == 1
    assert [each.path.read_bytes() for each in written] == whole


def test_the_files_of_an_interrupted_image_are_withdrawn_too(records, tmp_path):
    def interrupted(images, *, seeds=None, origins=None):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        translate(records[:1], tmp_path / "t", interrupted)
    with open_journal(tmp_path / "t", {}) as journal:
        assert journal.withdraw([]) == 1
    assert (tmp_path / "t_withdrawn/1/lesion_masks/Meier/1.2.840.77.1_1.png").exists()
    assert not (tmp_path / "t/lesion_masks").exists()


def test_a_file_whose_name_another_image_needs_is_kept(records, tmp_path):
    folder = tmp_path / "t"
    _, (hers,) = translate(records[2:], folder, halved)
    before = hers.path.read_bytes()
    (folder / "mine.png").write_bytes(b"mine")
    others = [replace(records[1], file=name) for name in (records[2].file, "mine.png")]
    translate(others, folder, halved)
    assert (tmp_path / "t_withdrawn/1/Okafor.png").read_bytes() == before != hers.path.read_bytes()
    assert (tmp_path / "t_withdrawn/1/mine.png").read_bytes() == b"mine"


def test_a_malignant_image_with_an_empty_mask_is_skipped(records, tmp_path):
    save_png(records[0].masks[0], np.zeros(SHAPE, np.uint8))
    outcome, _ = translate([replace(records[0], boxes=()), records[1]], tmp_path / "t", halved)
    assert [each.reason for each in outcome.skipped] == [
        "labelled malignant, but its lesion mask is empty"
    ]


def test_a_bad_file_is_reported_and_skipped(records, tmp_path, caplog):
    records[1].path.write_bytes(records[1].path.read_bytes()[:3000])
    outcome, results = translate(records, tmp_path / "t", halved)
    assert [each.file for each in outcome.skipped] == ["Meier/scan.png"]
    assert "scan.png" in caplog.text
    assert [each.file for each in results] == ["Meier/1.2.840.77.1.png", "Okafor.png"]


def test_a_diverged_model_writes_nothing(records, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        translate(records, tmp_path / "t", lambda images, **_: images * np.nan)
    assert not (tmp_path / "t/Okafor.png").exists()


def test_a_diverged_model_returns_no_pixels_in_python_either():
    settings = Preprocessing(fit="none", patch_size=32, equalise=False)
    trained = TrainedTranslator(lambda images, **_: images * np.nan, settings, IntensityRange())
    augment, pixels = RandomTranslation(trained, p=1), breast() * 16
    for call in (partial(translate_image, trained), augment, lambda _: augment(pixels[:32, :32])):
        with pytest.raises(UserError, match="diverged"):
            call(pixels)


def test_clipping_is_counted(records, tmp_path):
    _, results = translate(records, tmp_path / "a", lambda images, **_: images + 9)
    assert {each.extra["clipped"] for each in results} == {"1.0"}


def test_files_that_differ_in_extension_or_case_get_their_own_names(records):
    files = ["a.png", "a.jpg", "A.dcm", "b.png", "c.pgm", "1.2.840"]
    stems = Names().stems([replace(records[0], file=file) for file in files])
    assert len({stem.lower() for stem in stems}) == 6
    assert stems[3:] == ["b", "c", "1.2.840"]


def test_dicom_is_marked_and_holds_nothing_private(records, tmp_path):
    _, results = translate(records, tmp_path / "t", halved, format="dicom")
    files = [pydicom.dcmread(each.path) for each in results]
    assert [each.SOPClassUID.name for each in files] == [
        "Digital Mammography X-Ray Image Storage - For Presentation",
        *["Secondary Capture Image Storage"] * 2,
    ]
    assert {(each.SyntheticData, each.ImageType[0]) for each in files} == {("YES", "DERIVED")}
    uids = {each.SOPInstanceUID for each in files} | {each.StudyInstanceUID for each in files}
    assert len(uids - {"1.2.840.77", "1.2.840.77.1"}) == 6
    assert files[0].PatientID == files[1].PatientID != files[2].PatientID
    assert [each.person for each in results] == ["MEIER7", "MEIER7", "OKAFOR9"]
    assert files[0].SourceImageSequence[0].ReferencedSOPInstanceUID == "1.2.840.77.1"
    for private in (b"MEIER7", b"Anna", b"19540317", b"Elsewhere", b"PRIVATE"):
        assert private in records[0].path.read_bytes()
        assert private not in results[0].path.read_bytes()


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dciodvfy needs Debian's dicom3tools")
@pytest.mark.parametrize("equalise", [False, True])
def test_dicom_passes_the_validator(records, tmp_path, equalise):
    records = [*records[:2], replace(records[2], person="Zoë\\" * 20, lossy=True, phantom=True)]
    settings = replace(WHOLE, equalise=equalise, stride=48)
    _, results = translate(records, tmp_path / "t", halved, preprocessing=settings, format="dicom")
    for result in results:
        dataset = pydicom.dcmread(result.path)
        del dataset.SyntheticData  # Newer than the validator.
        dataset.save_as(tmp_path / "checked.dcm")
        check = subprocess.run(["dciodvfy", tmp_path / "checked.dcm"], capture_output=True)
        report = check.stderr.decode().splitlines()
        assert {"MammographyImageForPresentation", "SCImage"} & set(report), report
        assert [line for line in report if "Error" in line] == []
