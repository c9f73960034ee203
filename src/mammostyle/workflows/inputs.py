"""From the settings to records and patches. Nothing here needs torch."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from mammostyle.cache import Index, provide_entry
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.patients import identity
from mammostyle.datasets.phantoms import write_phantoms
from mammostyle.datasets.reading import DomainSettings
from mammostyle.datasets.record import Domain, Record, Split
from mammostyle.datasets.splits import HashedSplit, split_domains
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.draw import Draw, Sampling, drawing_order
from mammostyle.patches.store import Patches, PatchStore
from mammostyle.settings import Seed, narrowed, plain
from mammostyle.workflows.outputs import check_outside, nearest_existing
from mammostyle.workflows.scale import check_scale

log = logging.getLogger(__name__)

SIDES = ("source", "target")
Parts = Mapping[Split, Sequence[Record]]


@dataclass(frozen=True)
class PhantomSettings:
    """The `phantoms` keys. A dataset that is looked for in `dir` is written there first."""

    dir: Path
    people: Annotated[int, Field(ge=1, le=10_000)]
    long_side: Annotated[int, Field(ge=128, le=8192)]
    seed: Seed


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The keys that say which images a verb reads, and how it prepares them."""

    data_dir: Path
    output_dir: Path
    cache_dir: Path
    workers: PositiveInt | None
    split_seed: Seed
    source: DomainSettings
    target: DomainSettings
    data: Sampling
    phantoms: PhantomSettings

    @property
    def jobs(self) -> int:
        """`workers`, as joblib counts them."""
        return self.workers or -1

    def domain(self, key: str) -> DomainSettings:
        """The domain under `key`, such as "source"."""
        domain: DomainSettings = getattr(self, key)
        return domain

    def preprocessing(self, side: str) -> Preprocessing:
        """The `data` keys, with the domain's own kind of mask if it has one."""
        return narrowed(self.data, Preprocessing, mask=self.domain(side).mask or self.data.mask)

    def describe(self, side: str) -> dict[str, Any]:
        """What saved results say of a domain."""
        domain = self.domain(side)
        folder = domain.layout == "folder" and domain.root
        return {
            "layout": domain.layout,
            "name": folder.name if folder else domain.layout,
            "where": domain.where,
            "preprocessing": plain(self.preprocessing(side)),
        }


def open_domain(inputs: Inputs, side: str) -> Domain:
    """Index one domain, and tell the user what is in it."""
    keys, cache = inputs.domain(side), inputs.cache_dir
    if keys.root is None:
        raise UserError(
            f"{side}.root is not set. Give a folder of mammograms ({side}.root=DIR), a public "
            "dataset (such as task=vdm_to_cbis), or experiment=demo, which needs no data."
        )
    check_outside("cache_dir", cache, side, keys.root)
    # It need not be writable: a cache that somebody else built is still of use.
    if not (nearest := nearest_existing(cache)).is_dir():
        raise UserError(f"cache_dir={cache}: {nearest} is not a folder. Name another.")
    if keys.root == inputs.phantoms.dir / keys.layout:
        _provide_phantoms(keys.layout, keys.root, inputs.phantoms, cache)
    domain = read_and_report(keys, keys.root, side, cache / "headers")
    _check_links(inputs.output_dir, side, domain)
    return domain


def _check_links(output: Path, side: str, domain: Domain) -> None:
    """Links may lead from the root to folders elsewhere, which are input too."""
    folders = {record.file.rpartition("/")[0] for record in domain.records} - {""}
    while folders:
        for folder in folders:
            if os.path.islink(f"{domain.root}/{folder}"):  # noqa: PTH114 (a Path is slower)
                check_outside("output_dir", output, side, domain.root / folder)
        folders = {folder.rpartition("/")[0] for folder in folders} - {""}


def read_and_report(keys: DomainSettings, root: Path, side: str, cache: Path | None) -> Domain:
    """Index `root`, and log its counts, what was skipped and the reader's notes."""
    domain = read_domain(keys.layout, root, where=keys.where, reading=keys, key=side, cache=cache)
    images = "phantom images" if is_phantom(domain.records) else "images"
    people = len({identity(record) for record in domain.records})
    log.info("%s: %d %s of %d people in %s", side, len(domain.records), images, people, root)
    for reason, count in Counter(each.reason for each in domain.skipped).most_common():
        log.info("  %d skipped: %s", count, reason)
    for note in domain.notes:
        log.info("  Note: %s", note)
    return domain


def _provide_phantoms(layout: str, root: Path, keys: PhantomSettings, cache: Path) -> None:
    def write(draft: Path) -> Index:
        draft.rmdir()
        write_phantoms(layout, draft, people=keys.people, long_side=keys.long_side, seed=keys.seed)
        return {}

    # Outside the cache, a folder that is there may be the user's own, and is never replaced.
    if root.is_relative_to(cache / "phantoms") or not root.exists():
        provide_entry(root, write)


def is_phantom(records: Iterable[Record]) -> bool:
    """Whether any of `records` is synthetic."""
    return any(record.phantom for record in records)


def is_drawn(inputs: Inputs, domains: Mapping[str, Parts]) -> bool:
    """Whether every image is one that we drew. `is_phantom` also marks translated patients."""
    return all(
        inputs.domain(side).root == inputs.phantoms.dir / inputs.domain(side).layout
        and all(record.phantom for part in parts.values() for record in part)
        for side, parts in domains.items()
    )


def run_records(inputs: Inputs, side: str, only: HashedSplit | None) -> Sequence[Record]:
    """A domain's images or, for a run that carries on with `only` its own, those that it had."""
    records = open_domain(inputs, side).records
    kept = [record for record in records if only is None or only.count_images([record], side)]
    if new := len(records) - len(kept):
        log.info("  %d left out: not among the images that this run began with", new)
    return kept or records  # With none, the caller says that they have changed.


def open_run_domains(inputs: Inputs, known: HashedSplit | None) -> dict[str, Parts]:
    """Patients whom a run knew keep their split, whatever has been added to the folders since."""
    records = [open_domain(inputs, side).records for side in SIDES]
    check_scale(dict(zip(SIDES, records, strict=True)), inputs.data)
    if known and known.count_images(records[0], "target") > known.count_images(
        records[0], "source"
    ):
        raise UserError(
            "The source images are the ones this checkpoint has as its target. Keep the run's "
            "source and target, and add direction=backward."
        )
    return dict(zip(SIDES, split_domains(records, inputs.split_seed, known), strict=True))


def draw_patches(inputs: Inputs, side: str, records: Sequence[Record], count: int) -> Patches:
    """Up to `count` patches of `records`, from the store."""
    draw = Draw(count, inputs.data.max_patches_per_image, inputs.split_seed)
    store = PatchStore(inputs.cache_dir / "patches", inputs.jobs)
    return store.open(records, inputs.preprocessing(side), draw)


def open_patches(
    inputs: Inputs, domains: Mapping[str, Parts], splits: Sequence[Split], subset_size: int = 0
) -> dict[Split, tuple[Patches, ...]]:
    """Each split's patches of each domain. One error reports all that hold too few.

    Its advice allows for KID's `subset_size`, which no scored split may fall below.
    """
    wanted = inputs.data.patches
    drawn = {
        split: tuple(draw_patches(inputs, s, domains[s][split], wanted[split]) for s in domains)
        for split in splits
    }
    warn_of(patches.warnings for pair in drawn.values() for patches in pair)

    found = {split: [len(patches) for patches in pair] for split, pair in drawn.items()}
    short = [split for split in splits if min(found[split]) < wanted[split]]
    if short:
        counts = [
            f"  {split}: {wanted[split]} wanted; "
            + ", ".join(f"{side} gives {n}" for side, n in zip(domains, found[split], strict=True))
            for split in short
        ]
        fewer = " ".join(f"data.patches.{split}={min(found[split])}" for split in short)
        scored = [min(found[split]) for split in splits if split != "train"]
        if (least := min(scored, default=subset_size)) < subset_size:
            fewer += f" metrics.kid.subset_size={least}"
        enough = all(min(found[split]) >= 2 for split in short)
        more = "a smaller data.stride, data.patch_size or data.min_tissue"
        if inputs.data.max_patches_per_image is not None:
            more = f"data.max_patches_per_image=null or {more}; experiment=small suits few images"
        raise UserError(
            "\n".join(["Too few patches.", *counts])
            + (f"\nAsk for fewer: {fewer}" if enough else "")
            + f"\nGet more from each image with {more}. "
            "`mammostyle inspect` shows each image's patches."
        )
    return drawn


def open_real_baseline(
    inputs: Inputs, side: str, records: Sequence[Record], like: Patches
) -> Patches | None:
    """As many patches of `records` as `like` has, from as many patients if they can give them."""
    people = list(dict.fromkeys(map(identity, drawing_order(records, inputs.split_seed))))
    count = len(set(like.people))
    while True:
        chosen = set(people[:count])
        theirs = [record for record in records if identity(record) in chosen]
        real = draw_patches(inputs, side, theirs, len(like))
        if len(real) == len(like):
            return real
        if count >= len(people):
            return None
        count = math.ceil(count * len(like) / max(len(real), len(like) / 2))


def warn_of(draws: Iterable[Mapping[str, Sequence[str]]]) -> None:
    """Each warning once, from every draw's warnings by file."""
    files: dict[str, list[str]] = {}
    for draw in draws:
        for file, warnings in draw.items():
            for warning in warnings:
                files.setdefault(warning, []).append(file)
    for warning, names in files.items():
        log.warning("%d image(s), such as %s: %s", len(names), names[0], warning)
