"""Our checkpoints: Lightning's dictionary, plus a description of the run in plain values."""

import pickle
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import Split, canonical
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.settings import parse

FORMAT = 1
KEY = "mammostyle"


@dataclass(frozen=True)
class HashedSplit:
    """Who was in which split, without saying who they are."""

    salt: str
    members: dict[str, Split]

    @classmethod
    def of(cls, domains: Iterable[Mapping[Split, Sequence[Record]]]) -> "HashedSplit":
        salt = secrets.token_hex(16)
        members = {
            _hash(salt, name): split
            for parts in domains
            for split, records in parts.items()
            for record in records
            for name in (record.person, record.twin, record.fingerprint)
            if name is not None
        }
        return cls(salt, dict(sorted(members.items())))

    def find(self, name: str) -> Split | None:
        """The split of a person, or of an image's fingerprint, if the run knew them."""
        return self.members.get(_hash(self.salt, name))


def _hash(salt: str, name: str) -> str:
    return digest(salt, canonical(name))


@dataclass(frozen=True)
class Provenance:
    config: dict[str, Any]
    """The run's resolved configuration, with the model's settings and the preprocessing."""
    split: HashedSplit
    phantom: bool
    """Whether the model learned from phantoms."""

    def entry(self) -> dict[str, Any]:
        """What is added to Lightning's dictionary."""
        return {KEY: {"format": FORMAT, **asdict(self)}}


@dataclass(frozen=True)
class Checkpoint:
    provenance: Provenance
    weights: dict[str, torch.Tensor]
    step: int


def read_tensors(path: Path) -> Any:
    """Load a file of tensors and plain values; nothing else in it is ever run."""
    if not path.is_file():
        raise UserError(f"checkpoint={path} is not a file. Give a run's checkpoints/best.ckpt.")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise UserError(
            f"checkpoint={path} is damaged, is no PyTorch file, or holds pickled objects, which "
            "are never loaded. Give a run's checkpoints/best.ckpt or last.ckpt."
        ) from None


def read_checkpoint(path: Path) -> Checkpoint:
    content = read_tensors(path)
    if not isinstance(content, dict) or KEY not in content:
        raise UserError(f"checkpoint={path} was not written by mammostyle.")
    if content[KEY]["format"] > FORMAT:
        raise UserError(
            f"checkpoint={path} has format {content[KEY]['format']}, and this mammostyle reads "
            f"up to {FORMAT}. Upgrade it."
        )
    return Checkpoint(
        parse(Provenance, content[KEY], str(path)), content["state_dict"], content["global_step"]
    )
