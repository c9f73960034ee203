"""Patient ids from paths: by the user's pattern, or from a folder for each patient or study."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from statistics import median

from mammostyle.datasets.record import Record

_PATIENT = re.compile(
    r"(patient|subject|person|participant|case|pat|pt|sub|p)[-_ ]?(id)?[-_ ]?\d+", re.IGNORECASE
)
# A number, study_12, a UID, a hash or UUID, or a code such as D1-0001.
_CODE = re.compile(
    r"\d+|(?i:study|exam|accession|id)[-_ ]?\d+|\d+(\.\d+){3,}|(?=.*\d)(?i:[0-9a-f-]{16,})"
    r"|[A-Z]{1,4}\d?[-_]?\d{3,}([-_]\d+)*"
)
# BI-RADS categories and folds run up to 6.
_CLASS_OR_DATE = re.compile(r"[0-6]|(19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d)?)?")
_SIDE, _VIEW = "(l|r|left|right)", "(cc|mlo)"
_VIEW_NAME = re.compile(rf"{_SIDE}[-_ ]?{_VIEW}|{_VIEW}[-_ ]?{_SIDE}", re.IGNORECASE)
# In Smith/2021/L_CC.png the patient is further up, and nothing says how far.
_NO_NAME = re.compile(
    r"(19|20)\d\d|visit|prior|current|left|right|benign|malignant|normal|rads|image", re.IGNORECASE
)
# The median exam has four views, and the median patient a few exams.
_MOST_PER_EXAM, _MOST_PER_PATIENT = 6, 48
_FEWEST_FOLDERS = 3


def match_id(pattern: re.Pattern[str], file: str) -> str | None:
    """The id in a path: the group named `person`, or else all groups, or else the whole match."""
    if not (match := pattern.search(file)):
        return None
    parts = [match["person"]] if "person" in pattern.groupindex else match.groups() or [match[0]]
    return "/".join(filter(None, parts)) or None


def named_by_pattern(records: Sequence[Record], pattern: re.Pattern[str]) -> list[Record]:
    """The records, each with the patient id that `pattern` finds in its path, if any."""
    found = [match_id(pattern, record.file) for record in records]
    return [
        replace(record, person=person, stand_in=False) if person else record
        for record, person in zip(records, found, strict=True)
    ]


def named_by_folder(records: Sequence[Record]) -> list[Record]:
    """Give an image without a patient the name of its folder, if that clearly holds one patient.

    A wrong guess would pass a leak off as a sound split, so any doubt leaves the patient unknown.
    """
    if all(record.identified for record in records):
        return list(records)
    paths = {record: PurePosixPath(record.file) for record in records}
    for name_of, plausible in _RULES:
        folders = {record: name for record, path in paths.items() if (name := name_of(path))}
        if folders and plausible(folders) and (people := _people(folders)):
            return [
                replace(record, person=people[folders[record]], stand_in=False)
                if record in folders and not record.identified
                else record
                for record in records
            ]
    return list(records)


def _outermost(pattern: re.Pattern[str]) -> Callable[[PurePosixPath], str | None]:
    return lambda path: next(filter(pattern.fullmatch, path.parts[:-1]), None)


def _around_views(path: PurePosixPath) -> str | None:
    """Files called L_CC.png and R_MLO.png leave it to their folder to say whose they are."""
    named = _VIEW_NAME.fullmatch(path.stem) and not _VIEW_NAME.search(path.parent.name)
    return path.parent.name if named and not _NO_NAME.search(path.parent.name) else None


def _like_patients(folders: Mapping[Record, str]) -> bool:
    return median(Counter(folders.values()).values()) <= _MOST_PER_PATIENT


def _like_exams(folders: Mapping[Record, str]) -> bool:
    sizes = Counter(folders.values())
    innermost = Counter(record.file.rpartition("/")[0] for record in folders)
    return (
        len(sizes) >= _FEWEST_FOLDERS
        and 2 <= median(sizes.values()) <= _MOST_PER_PATIENT
        and median(innermost.values()) <= _MOST_PER_EXAM
    )


def _like_coded_exams(folders: Mapping[Record, str]) -> bool:
    sizes = Counter(folders.values())
    # A UID may be that of a series, which holds one breast at most.
    series = all("." in name for name in sizes) and median(sizes.values()) <= 2
    return _like_exams(folders) and not series and not all(map(_CLASS_OR_DATE.fullmatch, sizes))


def _people(folders: Mapping[Record, str]) -> dict[str, str] | None:
    """Each folder's patient, or None if the headers or the table contradict the folders."""
    stated, homes = defaultdict(set), defaultdict(set)
    for record, folder in folders.items():
        if record.person and record.stand_in:
            homes[record.person].add(folder)
        elif record.person:
            stated[folder].add(record.person)
    if any(len(each) > 1 for each in (*stated.values(), *homes.values())):
        return None
    return {folder: min(stated[folder], default=folder) for folder in folders.values()}


_RULES = (
    (_outermost(_PATIENT), _like_patients),
    (_outermost(_CODE), _like_coded_exams),
    (_around_views, _like_exams),
)
