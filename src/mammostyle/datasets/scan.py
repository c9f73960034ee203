"""Find the files below a root, read their headers, and decide which are mammograms."""

import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mammostyle.datasets.headers import read_headers
from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.written import PREVIEW, SETTINGS, SOURCE_PROFILE
from mammostyle.errors import stop_if_passing
from mammostyle.imaging.header import Header

_TABLE_SUFFIXES = (".csv", ".xlsx")
# Computed radiography and digitised films often carry these in place of MG.
_X_RAY_MODALITIES = ("CR", "DX", "RG", "OT", "SC")


@dataclass(frozen=True)
class Tree:
    """What lies below `root`, hidden files aside, as relative paths with forward slashes."""

    root: Path
    files: tuple[str, ...]
    tables: tuple[str, ...]
    cache: Path | None = None
    """Where the files' headers are remembered, if anywhere."""
    infer_person: bool = True
    use_split: bool = True
    """For both, see `Reading`."""


@dataclass(frozen=True)
class Image:
    """An image file with its header. `file` is its path below the root."""

    path: Path
    file: str
    header: Header

    @property
    def is_dicom(self) -> bool:
        """Whether the file is DICOM, whatever its extension."""
        return self.header.format == "dicom"

    @cached_property
    def stem(self) -> str:
        """The file's name without its extension."""
        return self.path.stem

    def record(self, **known: Any) -> Record:
        """What the header says, but for the fields that are `known` better."""
        header = self.header
        stated: dict[str, Any] = {
            "person": header.patient_id,
            "side": header.side,
            "view": header.view,
            "scanner": header.scanner,
            "spacing_mm": header.spacing_mm,
            "shape": header.shape,
            "lossy": header.lossy,
            "phantom": header.phantom,
            "acquisition": header.acquisition,
        }
        return Record(self.path, self.file, header.fingerprint, **stated | known)


def list_tree(root: Path, cache: Path | None = None) -> tuple[Tree, list[Skipped]]:
    """Walk `root`, following links. Also return what could not be entered or opened."""
    files: list[str] = []
    tables: list[str] = []
    skipped: list[Skipped] = []

    def relative(path: str | Path) -> str:
        return Path(path).relative_to(root).as_posix()

    def refuse(error: OSError) -> None:
        stop_if_passing(error, error.filename)
        skipped.append(Skipped(relative(error.filename), f"unreadable folder: {error.strerror}"))

    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        if here.is_symlink() and _loops(here):
            skipped.append(Skipped(relative(here), "a link back to a folder above it"))
            children.clear()
            continue
        children[:] = [child for child in children if not child.startswith(".")]
        prefix = "" if here == root else f"{relative(here)}/"
        for name in names:
            if name.startswith(".") or name in (SETTINGS, PREVIEW, SOURCE_PROFILE):
                continue
            if name.lower().endswith(_TABLE_SUFFIXES):
                tables.append(prefix + name)
            elif _is_plain_file(f"{folder}/{name}"):
                files.append(prefix + name)
            else:
                skipped.append(Skipped(prefix + name, "a broken link or not a plain file"))
    return Tree(root, tuple(sorted(files)), tuple(sorted(tables)), cache), skipped


def _is_plain_file(path: str) -> bool:
    """`os.path.isfile` would take a failing filesystem for a broken link."""
    try:
        return stat.S_ISREG(os.stat(path).st_mode)  # noqa: PTH116 (a Path is slower)
    except OSError as error:
        stop_if_passing(error, path)
        return False


def _loops(link: Path) -> bool:
    target = link.resolve()
    return any(parent.resolve().is_relative_to(target) for parent in link.parents)


def read_images(
    root: Path, files: Sequence[str], cache: Path | None = None
) -> tuple[list[Image], list[Skipped]]:
    """The files whose headers can be read, and the others with their reasons."""
    found = list(zip(files, read_headers(root, files, cache), strict=True))
    return (
        [Image(root / file, file, header) for file, header in found if isinstance(header, Header)],
        [Skipped(file, reason) for file, reason in found if isinstance(reason, str)],
    )


def objection(header: Header, *, vouched: bool = False) -> str | None:
    """Why a readable image is not a mammogram to learn from, if so.

    A `vouched` image is known to be a mammogram, by its dataset or because the user listed it.
    """
    if header.for_processing:
        return "FOR PROCESSING: raw detector data, not the image that is read"
    if header.modality not in (None, "MG", *(_X_RAY_MODALITIES if vouched else ())):
        return f"modality {header.modality}, not MG"
    if header.screenshot and not vouched:
        return "Secondary Capture, perhaps a screenshot or a slice; list it in labels.csv to use it"
    return None


def sift(
    images: Sequence[Image], reason: Callable[[Image], str | None]
) -> tuple[list[Image], list[Skipped]]:
    """Keep the images against which there is no `reason`."""
    judged = [(image, reason(image)) for image in images]
    return (
        [image for image, why in judged if not why],
        [Skipped(image.file, why) for image, why in judged if why],
    )
