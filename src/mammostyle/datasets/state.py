"""What caches and journals compare, to notice that a record has changed."""

from mammostyle.cache import stamp
from mammostyle.datasets.record import Record
from mammostyle.digest import checksum
from mammostyle.settings import plain

_TRAITS = (
    *("file", "fingerprint", "person", "side", "view", "scanner", "spacing_mm", "acquisition"),
    *("label", "density", "boxes", "lossy", "phantom"),
)


def traits(record: Record) -> list[object]:
    """What the header and the label table say of an image, wherever its folder lies."""
    categories = [each.category for each in record.findings]
    return [*(plain(getattr(record, name)) for name in _TRAITS), categories, len(record.masks)]


def content(record: Record) -> list[str]:
    """Hashes of every byte of an image and of its masks. A fingerprint only samples the pixels."""
    return [checksum(path) for path in (record.path, *record.masks)]


def file_state(record: Record) -> tuple[object, ...]:
    """Changes with a record's prepared pixels. It opens no file, but differs for a copy."""
    return record.fingerprint, stamp(record.path), record.side, record.spacing_mm
