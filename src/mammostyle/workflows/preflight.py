"""Finding, before a translator trains, every fault in its inputs that is quick to find."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import torch

from mammostyle.checkpoints.format import Provenance
from mammostyle.datasets.record import SPLITS, Record, Split
from mammostyle.datasets.splits import require_people, split_domains
from mammostyle.errors import Faults, UserError
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection
from mammostyle.models import TranslationModel
from mammostyle.networks.encoders import Encoder
from mammostyle.registry import MODELS
from mammostyle.workflows.inputs import SIDES, Parts, open_patches, run_records
from mammostyle.workflows.scale import check_scale, with_one_scale
from mammostyle.workflows.scoring import build_encoder, build_scorer, fewest_scored
from mammostyle.workflows.settings import RunSettings

log = logging.getLogger(__name__)

_FEW_IMAGES = 300  # Whose patches are cut in about a minute.


@dataclass(frozen=True)
class Preflight:
    """What a translator's training needs, but for its patches."""

    settings: RunSettings
    """As they were given, but with the rule for the images' scale settled."""
    model: TranslationModel[Any]
    records: Sequence[Record]
    """The source's and then the target's, as they were indexed."""
    domains: Mapping[str, Parts]
    scorer: Scorer
    selection: Selection
    encoder: Encoder | None
    """The one that the model trains against."""

    @classmethod
    def of(cls, settings: RunSettings, former: Provenance | None = None) -> "Preflight":
        """One error reports every fault. A resumed run keeps its `former` split and scale."""
        faults, domains = Faults(), None
        torch.manual_seed(settings.seed)
        model = MODELS[settings.model.name](settings.model.settings)
        with faults.noted():
            model.check_patch_size(settings.data.patch_size)
        with faults.noted():
            settings, records, domains = _open_domains(settings, former)
        with faults.noted():
            scorer = build_scorer(settings)
        with faults.noted():
            encoder = _teacher(model.encoder_name, settings)
        with faults.noted():
            selection = _selection(settings)
        with faults.noted():
            _check_subsets(settings)
        if faults.found and domains:
            with faults.noted():
                check_patch_counts(settings, domains)
        faults.raise_any()
        assert domains
        return cls(settings, model, records, domains, scorer, selection, encoder)


def splits_of(settings: RunSettings) -> Sequence[Split]:
    """Those whose images a run decodes."""
    return SPLITS if settings.test else SPLITS[:2]


def check_patch_counts(settings: RunSettings, domains: Mapping[str, Parts]) -> None:
    """Count the patches of a few images. Of many, which take long to decode, check the most."""
    splits, each = splits_of(settings), settings.data.max_patches_per_image
    images = {(side, split): len(domains[side][split]) for side in SIDES for split in splits}
    if sum(images.values()) <= _FEW_IMAGES:
        open_patches(settings, domains, splits, fewest_scored(settings))
        return
    short = [
        f"  {split}: {settings.data.patches[split]} wanted; the {count} {side} images give at "
        f"most {count * each}"
        for (side, split), count in images.items()
        if each and count * each < settings.data.patches[split]
    ]
    if short:
        advice = "Take all that each image holds with data.max_patches_per_image=null."
        raise UserError("\n".join(["Too few patches.", *short, advice]))


def _open_domains(
    settings: RunSettings, former: Provenance | None
) -> tuple[RunSettings, list[Record], dict[str, Parts]]:
    faults, records = Faults(), []
    only = former.split if former and settings.trainer.ignore_new_images else None
    for side in SIDES:
        with faults.noted():
            records.append(run_records(settings, side, only))
    faults.raise_any()
    _check_distinct(*records)
    if not (former and former.config["data"]["spacing_mm"]):
        settings = replace(settings, data=with_one_scale(settings.data, [*chain(*records)]))
    with faults.noted():
        check_scale(dict(zip(SIDES, records, strict=True)), settings.data)
    with faults.noted():
        parts = split_domains(records, settings.split_seed, former.split if former else None)
        domains: dict[str, Parts] = dict(zip(SIDES, parts, strict=True))
        for side in SIDES:
            with faults.noted():
                require_people(domains[side], side)
    faults.raise_any()
    return settings, [*chain(*records)], domains


def _check_distinct(source: Sequence[Record], target: Sequence[Record]) -> None:
    ours, theirs = ({record.fingerprint for record in side} for side in (source, target))
    if ours == theirs:
        raise UserError(
            f"source and target are the same {len(ours)} images. Give two folders, or tell two "
            "scanners apart with source.where.scanner and target.where.scanner."
        )
    if ours & theirs:
        log.warning("%d images are in both source and target.", len(ours & theirs))


def _teacher(name: str | None, settings: RunSettings) -> Encoder | None:
    try:
        return build_encoder(name, settings) if name else None
    except UserError as error:
        # Other metrics would not spare a model the encoder that it trains against.
        raise UserError(str(error).replace("metrics=basic", "model.encoder=null")) from error


def _selection(settings: RunSettings) -> Selection:
    chosen = settings.selection.encoder or next(iter(settings.encoders), None)
    if chosen not in settings.encoders:
        raise UserError(
            f"Checkpoints are chosen by the style distance of selection.encoder={chosen}, which "
            f"must be one of encoders={settings.encoders}. Add it there; texture needs no weights."
        )
    return replace(settings.selection, encoder=chosen)


def _check_subsets(settings: RunSettings) -> None:
    count, split = min((settings.data.patches[split], split) for split in splits_of(settings)[1:])
    if count < (size := fewest_scored(settings)):
        raise UserError(
            f"data.patches.{split}={count} is less than metrics.kid.subset_size={size}. "
            f"Score more patches, or set metrics.kid.subset_size={count}."
        )
