"""Writing a page: one file that runs no script and loads nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mammostyle.atomic import atomic_path


@dataclass(frozen=True)
class Cell:
    """One cell of a table."""

    text: str = ""
    detail: str = ""
    """Stands below the text, in small type."""
    remark: str = ""
    """Why a value in this row is missing."""
    tone: str = ""
    """An outcome, by which the text is coloured."""
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    """A titled table of cells."""

    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def write_page(template: str, parts: Mapping[str, object], path: Path) -> None:
    """Fill one of `templates/` with `parts`, in which all text is escaped."""
    environment = Environment(
        loader=PackageLoader("mammostyle.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(parts)
    with atomic_path(path) as draft:
        # A file name need not be valid Unicode.
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
