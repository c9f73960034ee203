"""CBIS-DDSM, in either of TCIA's layouts or as Kaggle's `jpeg/<series>/` copy."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mammostyle.datasets import labels
from mammostyle.datasets.cells import comparable, plain
from mammostyle.datasets.label_table import read_named_table
from mammostyle.datasets.record import Domain, Record, Skipped
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, one_row_each
from mammostyle.imaging.header import same_proportions

_TABLES = tuple(
    f"{kind}_case_description_{part}_set" for kind in ("mass", "calc") for part in ("train", "test")
)
_IMAGE_PATH = "image_file_path"
_LESION_PATHS = ("cropped_image_file_path", "roi_mask_file_path")
_NOT_CARRIED = (
    "patient_id",
    "left_or_right_breast",
    "image_view",
    "breast_density",
    _IMAGE_PATH,
    *_LESION_PATHS,
)
_SUBJECT = re.compile(
    r"(?:(?P<subset>(?:Mass|Calc)-(?:Training|Test))_)?"
    r"(?P<person>P_\d{5})_(?P<side>LEFT|RIGHT)_(?P<view>CC|MLO)(?P<lesion>_\d+)?"
)
_LESION_SERIES = ("cropped images", "ROI mask images")


@dataclass(frozen=True)
class Subject:
    """A name such as `Mass-Test_P_00016_LEFT_CC_1`, which CBIS-DDSM uses as its PatientID.

    It names a film, not a person: splitting by it would put one woman in several splits.
    """

    subset: str | None
    person: str
    side: str
    view: str
    lesion: bool
    """A final number marks a lesion's crop or mask."""

    @property
    def film(self) -> tuple[str, str, str]:
        """The patient, side and view, which together name one mammogram."""
        return self.person, self.side, self.view

    @property
    def split(self) -> str | None:
        """`training` or `test`."""
        return self.subset and self.subset.lower().partition("-")[2]


def find_subject(*texts: str | None) -> Subject | None:
    """The subject named in `texts`. Some headers omit the subset, so a name with one wins."""
    names = [name for text in texts for name in _SUBJECT.finditer(text or "")]
    if not names:
        return None
    best = max(names, key=lambda name: name["subset"] is not None)
    lesion = any(name["lesion"] for name in names)
    return Subject(best["subset"], best["person"], best["side"][0], best["view"], lesion)


def read(tree: Tree) -> Domain:
    """The whole mammograms of a CBIS-DDSM tree, with their labels and lesion masks."""
    tables = {name: read_named_table(tree, name, (_IMAGE_PATH, "pathology")) for name in _TABLES}
    rows = [row for each in tables.values() for row in one_row_each(each, _key, "lesion").values()]
    lesion_rows: dict[Subject, list[Row]] = defaultdict(list)
    for row in rows:
        if (listed := find_subject(row[_IMAGE_PATH])) is None:
            raise row.error(_IMAGE_PATH, "It should begin like Mass-Test_P_00016_LEFT_CC.")
        lesion_rows[listed].append(row)

    images, unreadable = read_images(tree.root, tree.files, tree.cache)
    originals = _original_headers(tree)
    subjects = _subjects(images, rows, originals)
    dicom_series = {_series(image) for image in images if image.is_dicom}

    def reason(image: Image) -> str | None:
        if image.file not in subjects:
            return "no CBIS-DDSM name such as P_00016_LEFT_CC in its path, header or the tables"
        if not image.is_dicom and _series(image) in dicom_series:
            return "a copy of a DICOM file that is also here"
        return objection(image.header, vouched=True)

    images, refused = sift(images, reason)
    films = [image for image in images if not subjects[image.file].lesion]
    parts = [image for image in images if subjects[image.file].lesion]
    masks, misfits, set_aside = _assign_masks(films, parts, subjects, originals)
    records = []
    for film in films:
        subject = subjects[film.file]
        lesions, own = lesion_rows.get(subject, []), masks[film.file]
        # Every film has a lesion. A download without any crop or mask claims to mark none.
        lost = labels.MASK_MISSING if parts and len(own) < max(len(lesions), 1) else None
        record, paths = _record(film, subject, lesions), tuple(mask.path for mask in own)
        kind = record.extra.get("abnormality_type", "")
        records.append(
            replace(
                record,
                masks=paths,
                findings=tuple(f for mark in paths or [None] for f in labels.findings(kind, mark)),
                lost_lesion=labels.MASK_MISFIT if film.file in misfits.values() else lost,
            )
        )
    absent = [
        Record(tree.root, "", repr(listed), listed.person, extra={"split": listed.split or ""})
        for listed in lesion_rows.keys() - {subjects[film.file] for film in films}
    ]

    notes = []
    if missing := [f"{name}.csv" for name, table in tables.items() if not table]:
        notes.append(
            "Labels need the four case description CSVs, a separate download, anywhere below "
            f"{tree.root}. Missing: {', '.join(missing)}."
        )
    if rows:
        found = len(lesion_rows.keys() & {subjects[film.file] for film in films})
        where = "the case description CSVs"
        notes.append(labels.count_found(where, "images", found, len(lesion_rows), len(films)))
    notes += labels.note("Masks dropped for differing from their image in proportions", [*misfits])
    skipped = (*unreadable, *refused, *set_aside)
    return Domain(tree.root, tuple(records), skipped, tuple(notes), tuple(absent))


def _key(row: Row) -> tuple[str, ...]:
    """What names a lesion, whichever of these columns the table has."""
    paths = [plain(row[column]) for column in (_IMAGE_PATH, *_LESION_PATHS)]
    return (*paths, comparable(row["abnormality_id"]))


def _series(image: Image) -> str:
    return image.header.series_uid or image.path.parent.name


def _tail(path: str) -> tuple[str, ...]:
    """The series folder and the file name, with which every path in the tables ends."""
    return tuple(re.split(r"[/\\]", f"/{path}")[-2:])


def _original_headers(tree: Tree) -> dict[tuple[str, ...], Row]:
    """What Kaggle's copy keeps of the DICOM header of each JPEG."""
    rows = read_named_table(tree, "dicom_info", ("image_path",))
    return {_tail(row["image_path"]): row for row in rows}


def _subjects(
    images: Sequence[Image], rows: Sequence[Row], originals: Mapping[tuple[str, ...], Row]
) -> dict[str, Subject]:
    # The tables' folders and file names match no current download, but their series UIDs do.
    listed = {
        _tail(row[column])[0]: row[column]
        for column in (*_LESION_PATHS, _IMAGE_PATH)
        for row in rows
    }
    subjects = {}
    for image in images:
        patient_id, description = image.header.patient_id, image.header.series_description
        if original := originals.get(image.path.parts[-2:]):
            patient_id, description = original["patientid"], original["seriesdescription"]
        if subject := find_subject(listed.get(_series(image)), image.file, patient_id):
            lesion = subject.lesion or description in _LESION_SERIES
            subjects[image.file] = replace(subject, lesion=lesion)
    return subjects


def _assign_masks(
    films: Sequence[Image],
    parts: Sequence[Image],
    subjects: Mapping[str, Subject],
    originals: Mapping[tuple[str, ...], Row],
) -> tuple[dict[str, list[Image]], dict[str, str], list[Skipped]]:
    """Each film's masks, the film of each misfit mask, and what became of every crop and mask."""
    films_named = defaultdict(list)
    for film in films:
        films_named[subjects[film.file].film].append(film)
    masks: dict[str, list[Image]] = defaultdict(list)
    misfits, skipped = {}, []
    for part in parts:
        subject = subjects[part.file]
        owners = [
            film
            for film in films_named[subject.film]
            if len({subject.subset, subjects[film.file].subset} - {None}) < 2
        ]
        if not owners:
            reason = "lesion crop or mask, without its mammogram"
        elif not _is_mask(part, owners[0], originals.get(part.path.parts[-2:])):
            reason = "lesion crop"
        elif same_proportions(part.header.shape, owners[0].header.shape):
            reason = "lesion mask"
            masks[owners[0].file].append(part)
        else:
            reason = "lesion mask, dropped: its proportions differ from its image's"
            misfits[part.file] = owners[0].file
        skipped.append(Skipped(part.file, reason))
    return masks, misfits, skipped


def _is_mask(part: Image, film: Image, original: Row | None) -> bool:
    """Names do not tell masks from crops. Masks are 8-bit and near full size; crops 16-bit."""
    if part.is_dicom:
        return part.header.bits <= 8
    if original and original["bitsallocated"]:
        return labels.number(original, "bitsallocated") <= 8
    return all(
        own >= 0.75 * full for own, full in zip(part.header.shape, film.header.shape, strict=True)
    )


def _record(film: Image, subject: Subject, rows: Sequence[Row]) -> Record:
    extra = {}
    if subject.subset:
        kind, split = subject.subset.lower().split("-")
        extra = {"split": split, "abnormality_type": "calcification" if kind == "calc" else kind}
    for column in rows[0].without(_NOT_CARRIED) if rows else ():
        extra[column] = "; ".join(dict.fromkeys(row[column] for row in rows if row[column]))
    # There is a row per lesion, and one malignant lesion makes the image malignant.
    found = [labels.label(row, "pathology") for row in rows]
    # Density runs from 1 to 4; the tables' occasional 0 says nothing.
    densities = [labels.density(row, "breast_density") for row in rows]
    return replace(
        film.record(),
        person=subject.person,
        side=subject.side,
        view=subject.view,
        label="malignant" if "malignant" in found else next(filter(None, found), None),
        density=next((density for density in densities if density not in (None, "0")), None),
        extra=extra,
    )
