"""From the configuration to records and patches. Nothing here needs torch."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import Field, PositiveInt

from mammostyle.atomic import atomic_path
from mammostyle.cli.config import Config
from mammostyle.cli.outputs import nearest_existing
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.phantoms import write_phantoms
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.splits import Split, identity
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.draw import Draw, drawing_order
from mammostyle.patches.store import Patches, PatchStore
from mammostyle.settings import Seed, parse

log = logging.getLogger(__name__)

SIDES = ("source", "target")
Parts = Mapping[Split, Sequence[Record]]
_Count = Annotated[int, Field(ge=2, le=1_000_000)]


@dataclass(frozen=True)
class RunKeys:
    output_dir: Path
    cache_dir: Path
    seed: Seed
    split_seed: Seed
    workers: PositiveInt | None


@dataclass(frozen=True)
class _DomainKeys:
    layout: str
    root: Path | None
    where: dict[str, Any]


@dataclass(frozen=True)
class _PhantomKeys:
    dir: Path
    people: Annotated[int, Field(ge=1, le=10_000)]
    long_side: Annotated[int, Field(ge=128, le=8192)]
    seed: Seed


@dataclass(frozen=True)
class Sampling:
    patches: dict[Split, _Count]
    max_patches_per_image: PositiveInt | None


def open_domain(config: Config, side: str) -> Domain:
    """Index one domain, and tell the user what is in it."""
    keys, run = parse(_DomainKeys, config[side], side), parse(RunKeys, config)
    if keys.root is None:
        raise UserError(
            f"{side}.root is not set. Give a folder of mammograms ({side}.root=DIR), a public "
            "dataset (such as task=vdm_to_cbis), or experiment=demo, which needs no data."
        )
    for key, folder in (("output_dir", run.output_dir), ("cache_dir", run.cache_dir)):
        if folder.resolve().is_relative_to(keys.root.resolve()):
            raise UserError(
                f"{key}={folder} lies inside {side}.root={keys.root}, and input folders are never "
                f"written to. Set {key} to a folder outside it."
            )
    # It need not be writable: a cache that somebody else built is still of use.
    if not (nearest := nearest_existing(run.cache_dir)).is_dir():
        raise UserError(f"cache_dir={run.cache_dir}: {nearest} is not a folder. Name another.")
    phantoms = parse(_PhantomKeys, config["phantoms"], "phantoms")
    if keys.root == phantoms.dir / keys.layout:
        _provide_phantoms(keys.layout, keys.root, phantoms)

    cache = run.cache_dir / "headers"
    reading = parse(Reading, config[side], side)
    domain = read_domain(
        keys.layout, keys.root, where=keys.where, reading=reading, key=side, cache=cache
    )
    images = "phantom images" if is_phantom(domain.records) else "images"
    people = len({identity(record) for record in domain.records})
    log.info("%s: %d %s of %d people in %s", side, len(domain.records), images, people, keys.root)
    for reason, count in Counter(each.reason for each in domain.skipped).most_common():
        log.info("  %d skipped: %s", count, reason)
    for note in domain.notes:
        log.info("  Note: %s", note)
    return domain


def _provide_phantoms(layout: str, root: Path, keys: _PhantomKeys) -> None:
    with FileLock(root.with_suffix(".lock")):
        if not root.exists():
            with atomic_path(root) as draft:
                write_phantoms(
                    layout, draft, people=keys.people, long_side=keys.long_side, seed=keys.seed
                )


def is_phantom(records: Iterable[Record]) -> bool:
    return any(record.phantom for record in records)


def preprocessing(config: Config, side: str) -> Preprocessing:
    """The `data` keys, with the domain's own kind of mask if it has one."""
    mask = config[side]["mask"] or config["data"]["mask"]
    return parse(Preprocessing, {**config["data"], "mask": mask}, "data")


def open_patches(
    config: Config, domains: Mapping[str, Parts], splits: Sequence[Split]
) -> dict[Split, tuple[Patches, ...]]:
    """Each split's patches of each domain. One error reports all that hold too few."""
    run, sampling = parse(RunKeys, config), parse(Sampling, config["data"], "data")
    store = PatchStore(run.cache_dir / "patches", run.workers or -1)
    drawn = {
        split: tuple(
            store.open(
                parts[split],
                preprocessing(config, side),
                Draw(sampling.patches[split], sampling.max_patches_per_image, run.split_seed),
            )
            for side, parts in domains.items()
        )
        for split in splits
    }
    warn_of(patches.warnings for pair in drawn.values() for patches in pair)

    found = {split: [len(patches) for patches in pair] for split, pair in drawn.items()}
    short = [split for split in splits if min(found[split]) < sampling.patches[split]]
    if short:
        counts = [
            f"  {split}: {sampling.patches[split]} wanted; "
            + ", ".join(f"{side} gives {n}" for side, n in zip(domains, found[split], strict=True))
            for split in short
        ]
        fewer = " ".join(f"data.patches.{split}={min(found[split])}" for split in short)
        enough = all(min(found[split]) >= 2 for split in short)
        raise UserError(
            "\n".join(["Too few patches.", *counts])
            + (f"\nAsk for fewer: {fewer}" if enough else "")
            + "\nGet more from each image with data.max_patches_per_image=null or a smaller "
            "data.stride, data.patch_size or data.min_tissue; experiment=small suits small "
            "folders. `mammostyle inspect` shows each image's patches."
        )
    return drawn


def open_floor(
    config: Config, side: str, records: Sequence[Record], like: Patches
) -> Patches | None:
    """As many patches of `records` as `like` has, from as many people if they can give them."""
    run, sampling = parse(RunKeys, config), parse(Sampling, config["data"], "data")
    store = PatchStore(run.cache_dir / "patches", run.workers or -1)
    draw = Draw(len(like), sampling.max_patches_per_image, run.split_seed)
    people = list(dict.fromkeys(map(identity, drawing_order(records, run.split_seed))))
    count = len(set(like.people))
    while True:
        chosen = set(people[:count])
        theirs = [record for record in records if identity(record) in chosen]
        floor = store.open(theirs, preprocessing(config, side), draw)
        if len(floor) == len(like):
            return floor
        if count >= len(people):
            return None
        count = math.ceil(count * len(like) / max(len(floor), len(like) / 2))


def warn_of(draws: Iterable[Mapping[str, Sequence[str]]]) -> None:
    """Each warning once, from every draw's warnings by file."""
    files: dict[str, list[str]] = {}
    for draw in draws:
        for file, warnings in draw.items():
            for warning in warnings:
                files.setdefault(warning, []).append(file)
    for warning, names in files.items():
        log.warning("%d image(s), such as %s: %s", len(names), names[0], warning)
