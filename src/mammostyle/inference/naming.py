"""What people and files are called in a translated dataset."""

import hmac
import re
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from mammostyle.atomic import atomic_path
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import canonical, identity
from mammostyle.digest import digest
from mammostyle.errors import UserError

_KEY_BYTES = 32
# Only these are extensions: a DICOM file is often named by its UID, dots and all.
_EXTENSION = re.compile(r"\.(dcm|dicom|png|tiff?|jpe?g)$", re.IGNORECASE)


@dataclass(frozen=True)
class Names:
    """The source's own names, or with a `key` their pseudonyms."""

    key: bytes | None = field(default=None, repr=False)

    @property
    def secret(self) -> bool:
        return self.key is not None

    def token(self, *values: object) -> str:
        """A hash of `values`. Ids are easy to enumerate, so a pseudonym needs a keyed one."""
        return hmac.new(self.key or b"", digest(*values).encode(), "sha256").hexdigest()[:32]

    def person(self, record: Record) -> str:
        if not self.secret:
            return identity(record)
        ids = filter(None, (identity(record), record.twin))
        return "p" + self.token("person", min(map(canonical, ids)))[:16]

    def stems(self, records: Sequence[Record]) -> list[str]:
        """Paths without an extension, distinct also on a filesystem that ignores case."""
        if self.secret:
            return [f"{self.person(r)}/{self.token('file', r.file)[:16]}" for r in records]
        stems = [_EXTENSION.sub("", record.file) for record in records]
        folded = [normalize("NFC", stem).casefold() for stem in stems]
        uses = Counter(folded)
        return [
            stem if uses[loose] == 1 else f"{stem}_{self.token(record.file)[:8]}"
            for record, stem, loose in zip(records, stems, folded, strict=True)
        ]


def provide_key(path: Path) -> bytes:
    """The key at `path`, which is made on first use and is readable by its owner alone."""
    if not path.exists():
        with atomic_path(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(secrets.token_bytes(_KEY_BYTES))
    key = path.read_bytes()
    if len(key) != _KEY_BYTES:
        raise UserError(f"{path} is not a key of {_KEY_BYTES} bytes. Restore it, or delete it.")
    return key
