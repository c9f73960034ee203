"""Patient ids from paths: by the user's pattern, or from a folder for each patient or study."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from statistics import median

from mammostyle.datasets.record import Record
from mammostyle.datasets.supplied_split import folder_split

_PATIENT = re.compile(
    r"(?i:(?:patient|subject|person|participant|case|pat|pt|sub|p)[-_ ]?(?:id)?[-_ ]?\d+)"
)
_SHORT_CODE = r"\d+|[A-Z]{1,4}\d?[-_]?\d{3,}"
_EXAM_WORD = (
    r"(?i:(?:study|exam|accession|visit|session|ses|series|scan|round)[-_ ]?\d+"
    r"|(?:prior|current|baseline|follow[-_ ]?up|screening|diagnostic)[-_ ]?\d*)"
)
_EXAM = re.compile(rf"{_EXAM_WORD}|\d+(\.\d+){{3,}}")
# A number, study_12, a UID, a hash or UUID, or a code such as D1-0001.
_CODE = re.compile(
    rf"({_SHORT_CODE})([-_]\d+)*|{_EXAM.pattern}|(?i:id)[-_ ]?\d+|(?=.*\d)(?i:[0-9a-f-]{{16,}})"
)
# BI-RADS categories and folds run up to 6.
_CLASS_OR_DATE = re.compile(r"[0-6]|(19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d)?)?")
_SIDE, _VIEW = "(?:l|r|left|right)", "(?:cc|mlo)"
_VIEW_NAME = re.compile(rf"(?i:{_SIDE}[-_ ]?{_VIEW}|{_VIEW}[-_ ]?{_SIDE})")
_SIDE_IN_PATH = re.compile(rf"(?<![a-z]){_VIEW}?({_SIDE}){_VIEW}?(?![a-z])")
_PART = rf"(?i:{_VIEW_NAME.pattern}|{_SIDE}(?:[-_ ]?breast)?|{_VIEW}|{_EXAM_WORD})"
_SUFFIX = re.compile(rf"(?:(?:(?<=[^-_. ])[-_. ]+|(?<=\d)){_PART})+$")
_NUMBERED_ID = re.compile(rf"({_PATIENT.pattern}|{_SHORT_CODE})(?:[-_ ]\d+)*(?:[-_ ]?[A-Za-z])?")
# In Smith/2021/L_CC.png the patient is further up, and nothing says how far.
_NO_NAME = re.compile(
    r"(19|20)\d\d|visit|prior|current|left|right|benign|malignant|normal|rads|image"
    rf"|^({_PART}|\d|(batch|fold|part|site|class|density)[-_ ]?\w{{1,3}})$",
    re.IGNORECASE,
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
    """Give an image without a patient the name of its folder, if that holds only one patient.

    A wrong guess would pass a leak off as a sound split. So where she may have other folders too,
    the name is a stand-in, and any other doubt leaves her unknown.
    """
    if all(record.identified for record in records):
        return list(records)
    for folders, whole in _guesses(records):
        if people := _people(folders):
            return [
                replace(record, person=people[folders[record]], stand_in=not whole)
                if record in folders and not record.identified
                else record
                for record in records
            ]
    return list(records)


def _guesses(records: Sequence[Record]) -> Iterator[tuple[Mapping[Record, str], bool]]:
    """Each image's folder, best guess first, and whether these hold all of a patient's images."""
    for find, plausible in _RULES:
        paths = {record: path for record in records if (path := find(PurePosixPath(record.file)))}
        if not paths:
            continue
        names = {record: path.name for record, path in paths.items()}
        stems = {record: _stem(name) for record, name in names.items()}
        if all(map(_PATIENT.fullmatch, stems.values())):
            if plausible(stems):
                cases = all(stem.lower().startswith("case") for stem in stems.values())
                yield stems, not (cases and _like_breasts(stems, names))
            continue
        exams = any(map(_EXAM.fullmatch, stems.values()))
        owners = {record: _stem(path.parent.name) for record, path in paths.items()}
        nested = all(map(_may_be_name, owners.values())) and _like_exams(owners)
        if nested and (exams or _count(owners) >= _count(stems) or not _shared(stems, owners)):
            # Only exams that are counted anew in each folder show that it is no site or scanner.
            yield owners, exams and _shared(stems, owners)
        series = {
            record: re.sub(r"(?<=\D)[-_ ]?\d{1,2}$", "", stem) for record, stem in stems.items()
        }
        # Okafor_1 and Okafor_2 beside Smith_1 may be exams, or the patients of two sites.
        repeated = 1 < _count(series) < _count(stems) and not any(
            map(_CODE.fullmatch, stems.values())
        )
        if repeated and _like_exams(series):
            yield series, False
        if plausible(stems):
            yield stems, not (exams or nested or repeated or _like_breasts(stems, names))
        if plausible(names):
            yield {record: _SUFFIX.sub("", name) for record, name in names.items()}, False


def _stem(name: str) -> str:
    """A folder's name without a side, view or exam: Okafor_L, AB101_2, but not patient_2."""
    name = _SUFFIX.sub("", name)
    return match[1] if (match := _NUMBERED_ID.fullmatch(name)) else name


def _may_be_name(name: str) -> bool:
    return bool(name) and not (_NO_NAME.search(name) or folder_split(name))


def _count(folders: Mapping[Record, str]) -> int:
    return len(set(folders.values()))


def _shared(folders: Mapping[Record, str], owners: Mapping[Record, str]) -> bool:
    """Whether a folder's name recurs under another owner."""
    return len({(name, owners[record]) for record, name in folders.items()}) > _count(folders)


def _outermost(pattern: re.Pattern[str]) -> Callable[[PurePosixPath], PurePosixPath | None]:
    return lambda path: next(
        (folder for folder in reversed(path.parents) if pattern.fullmatch(_stem(folder.name))), None
    )


def _around_views(path: PurePosixPath) -> PurePosixPath | None:
    """Files called L_CC.png, or CC.png in Okafor_L/, leave it to their folder to say whose."""
    name = path.parent.name
    stem = _stem(name)
    named = _VIEW_NAME.fullmatch(path.stem) or (stem != name and re.fullmatch(_PART, path.stem))
    return path.parent if named and _may_be_name(stem) and not _VIEW_NAME.search(stem) else None


def _like_breasts(stems: Mapping[Record, str], names: Mapping[Record, str]) -> bool:
    """Whether most folders stand alone, with one side or no more than a breast's two views."""
    held = defaultdict(list)
    for record, stem in stems.items():
        held[stem].append(record)

    def is_breast(records: Sequence[Record]) -> bool:
        if len({names[record] for record in records}) > 1:
            return False
        sides = {_side(record) for record in records}
        return len(records) <= 2 if None in sides else len(sides) == 1

    return 2 * sum(map(is_breast, held.values())) > len(held)


def _side(record: Record) -> str | None:
    named = _SIDE_IN_PATH.findall(record.file.lower())
    return record.side or (named[-1][0].upper() if named else None)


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
