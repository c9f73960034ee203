"""What patients and files are called in a translated dataset."""

import hmac
import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from filelock import FileLock

from mammostyle.atomic import atomic_path, write_text
from mammostyle.datasets.cells import canonical
from mammostyle.datasets.patients import identity, ids
from mammostyle.datasets.record import Record
from mammostyle.datasets.written import portable_stem
from mammostyle.digest import digest
from mammostyle.errors import UserError

_KEY_BYTES = 32


@dataclass(frozen=True)
class Names:
    """The source's own names, or with a `key` their pseudonyms."""

    key: bytes | None = field(default=None, repr=False)
    sites: Mapping[str, int] = field(default_factory=dict, repr=False)
    """A number for each issuer of serial ids, which outlasts a move of its folder."""

    @property
    def secret(self) -> bool:
        """Whether names are replaced by keyed pseudonyms."""
        return self.key is not None

    def token(self, *values: object) -> str:
        """A hash of `values`. Ids are easy to enumerate, so a pseudonym needs a keyed one."""
        return hmac.new(self.key or b"", digest(*values).encode(), "sha256").hexdigest()[:32]

    def person(self, record: Record) -> str:
        """The patient's id or pseudonym, for the `person` column."""
        if not self.secret:
            return identity(record)
        name = min(ids(record), default=canonical(record.fingerprint))
        # Site 0 has the pseudonyms that its ids would have anywhere.
        site = record.issuer and self.sites.get(record.issuer, record.issuer)
        return "p" + self.token("person", name, *([site] if site else []))[:16]

    def stems(self, records: Sequence[Record]) -> list[str]:
        """Paths without an extension, distinct also on a filesystem that ignores case."""
        if self.secret:
            return [f"{self.person(r)}/{self.token('file', r.file)[:16]}" for r in records]
        stems = [portable_stem(record.file) for record in records]
        folded = [normalize("NFC", stem).casefold() for stem in stems]
        uses = Counter(folded)
        return [
            stem if uses[loose] == 1 else f"{stem}_{self.token(record.file)[:8]}"
            for record, stem, loose in zip(records, stems, folded, strict=True)
        ]


def open_pseudonyms(private: Path, records: Sequence[Record]) -> Names:
    """The pseudonyms of the folder `private`, which tell one site's patient 1 from another's.

    A site is recognised by its issuer, or by an image under the same id.
    """
    names = Names(provide_key(private / "pseudonyms.key"))
    marks: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.issuer:
            image = names.token("image", record.fingerprint, canonical(identity(record)))
            marks[record.issuer] |= {names.token("issuer", record.issuer), image}
    if not marks:
        return names
    path, sites = private / "sites.json", {}
    with FileLock(private / ".sites.lock"):
        try:
            seen: dict[str, int] = json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError:
            raise UserError(
                f"{path} is damaged. Restore it, or name another private_dir."
            ) from None
        for issuer, own in marks.items():
            new = max(seen.values(), default=-1) + 1
            sites[issuer] = min((seen[mark] for mark in own & seen.keys()), default=new)
            seen = dict.fromkeys(own, sites[issuer]) | seen
        write_text(path, json.dumps(seen, sort_keys=True))
    return Names(names.key, sites)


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
