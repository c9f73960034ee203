"""Measuring the arms, for validation and test alike."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.evaluation import content
from mammostyle.evaluation.batches import Batches
from mammostyle.evaluation.features import FeatureCache
from mammostyle.evaluation.fidelity.examination import Examination
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.fidelity.scores import fidelity_scores, planted_scores
from mammostyle.evaluation.intervals import Estimate, Sample
from mammostyle.evaluation.lesions import plant
from mammostyle.evaluation.scorecard import Arms, Score
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.evaluation.style import distances
from mammostyle.metrics import load_dists
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Origins, Seeds, Translator, identity

Features = Mapping[str, Tensor]
"""`[N, D]` by encoder."""
_Part = tuple[
    tuple[content.Columns, dict[str, str]], list[NDArray[np.float32]], Examination, pd.DataFrame
]


@dataclass(frozen=True, eq=False)
class Measured:
    """One arm's per-image scores and encoder features."""

    table: pd.DataFrame
    """A row for each image."""
    features: Features
    undefined: Mapping[str, str]
    """Why a column is empty."""
    examination: Examination
    looks: pd.DataFrame
    """The traits of each translation."""


class Scorer:
    """Holds the pretrained networks, so that missing weights show before any long work."""

    def __init__(
        self,
        encoders: Sequence[Encoder],
        settings: MetricSettings,
        cache_dir: Path,
        device: torch.device,
    ) -> None:
        self.encoders = [encoder.to(device) for encoder in encoders]
        self.dists = load_dists(settings.dists_weights).to(device) if settings.dists else None
        self.settings = settings
        self.measures = content.all_measures(settings, self.dists)
        content.try_extras(settings, device)
        self.batches = Batches(settings.batch_size, device)
        self.cache = FeatureCache(cache_dir / "features", self.batches)

    def check_count(self, count: int, subject: str) -> None:
        """Refuse, before any work, a number of images that could not be scored."""
        if self.encoders and count < self.settings.kid.subset_size:
            raise UserError(
                f"{subject} is less than metrics.kid.subset_size={self.settings.kid.subset_size}. "
                f"Score more images, or set metrics.kid.subset_size={max(count, 2)}."
            )

    def as_scored(self, translator: Translator) -> Translator:
        """`translator`, with its outputs stretched to [0, 1] if the settings ask for that."""

        def stretched(images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
            translated = translator(images, seeds=seeds, origins=origins)
            low, high = translated.amin((2, 3), keepdim=True), translated.amax((2, 3), keepdim=True)
            return (translated - low) / (high - low).clamp_min(torch.finfo(translated.dtype).tiny)

        return stretched if self.settings.normalise_outputs else translator

    def validate(
        self, translator: Translator, source: ImageSet, target: ImageSet, examiner: Examiner | None
    ) -> Arms:
        """The quick scores of the translated and untranslated arms, without intervals.

        With an `examiner`, the first also has those by which the verdict judges its fidelity.
        """
        arms = {}
        translators = {"translated": translator, "untranslated": identity}
        for arm, measured in self.measure(
            {arm: self.as_scored(each) for arm, each in translators.items()},
            source,
            content.quick_measures(self.settings),
            self.encoders,
            probed=["translated"] if examiner else [],
            examiner=examiner,
        ).items():
            estimates = content.summarise(measured.table, source.people)
            # As one patient, a sample is spared the work of leaving each of them out.
            estimates |= self.style(measured.features, [""] * len(source), target)
            found: dict[str, Estimate | Score] = {**estimates}
            if examiner and arm == "translated":
                found |= fidelity_scores(measured.examination.table)
                found |= planted_scores(measured.table, source.people)
            arms[arm] = {name: Score(score.value) for name, score in found.items()}
        return arms

    def measure(
        self,
        translators: Mapping[str, Translator],
        source: ImageSet,
        measures: content.Measures,
        encoders: Sequence[Encoder],
        *,
        probed: Collection[str] = (),
        examiner: Examiner | None = None,
    ) -> dict[str, Measured]:
        """Translate each image once for each arm, seeded by its index, and keep only numbers.

        Lesions are planted for the arms in `probed`. The `examiner` sees the arm `translated`.
        """
        records, people = source.records, source.people

        def work(indices: range, images: Tensor) -> dict[str, _Part]:
            these = slice(indices.start, indices.stop)
            outputs = {arm: each(images, seeds=indices) for arm, each in translators.items()}
            scores = content.measure(measures, images, list(outputs.values()))
            planting, parts = cache(partial(plant, images, indices)), {}
            for (arm, output), (columns, undefined) in zip(outputs.items(), scores, strict=True):
                tissue, examination, looks = None, Examination(), pd.DataFrame()
                if examiner and arm == "translated":
                    tissue = examiner.tissue(images)
                    examination = examiner.examine(
                        records[these], people[these], images, output, tissue
                    )
                    looks = examiner.looks(records[these], output, tissue)
                if arm in probed:
                    planted, reason = content.probe(
                        translators[arm], planting, images, output, indices, tissue
                    )
                    columns, undefined = columns | planted, undefined | reason
                extracting = [] if translators[arm] is identity else encoders
                features = [encoder(output).cpu().numpy().copy() for encoder in extracting]
                parts[arm] = (columns, undefined), features, examination, looks
            return parts

        def gathered(arm: str, parts: Iterable[_Part]) -> Measured:
            scores, extracted, examinations, looks = zip(*parts, strict=True)
            columns, undefined = content.joined(scores)
            features = {
                encoder.name: self.cache.features(encoder, source)
                if translators[arm] is identity
                else torch.from_numpy(np.concatenate([part[index] for part in extracted]))
                for index, encoder in enumerate(encoders)
            }
            return Measured(
                pd.DataFrame(columns),
                features,
                undefined,
                Examination.join(examinations),
                _of_people(looks, people) if examiner and arm == "translated" else pd.DataFrame(),
            )

        done = self.batches.map(work, source, "Scoring")
        return {arm: gathered(arm, (each[arm] for each in done)) for arm in translators}

    def looks(self, images: ImageSet, examiner: Examiner) -> pd.DataFrame:
        """The traits of each image as it is, beside its `person`."""
        records = images.records

        def work(indices: range, pixels: Tensor) -> pd.DataFrame:
            these = records[indices.start : indices.stop]
            return examiner.looks(these, pixels, examiner.tissue(pixels))

        return _of_people(self.batches.map(work, images, "Measuring style"), images.people)

    def features(self, images: ImageSet) -> Features:
        """`[N, D]` for each encoder, by its name."""
        return {encoder.name: self.cache.features(encoder, images) for encoder in self.encoders}

    def style(
        self, features: Features, people: Sequence[str], target: ImageSet
    ) -> dict[str, Estimate]:
        """Every encoder's distances from `features` to the target's."""
        theirs = self.features(target)
        found: dict[str, Estimate] = {}
        for encoder in self.encoders:
            ours = Sample(features[encoder.name], people)
            found |= distances(
                encoder, ours, Sample(theirs[encoder.name], target.people), self.settings
            )
        return found


def _of_people(tables: Sequence[pd.DataFrame], people: Sequence[str]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True).assign(person=people)
