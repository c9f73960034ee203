"""Does the verdict pass honest changes of scanner, and fail faults that lie on top of them?

    python benchmarks/verdict.py FOLDER [FOLDER ...] [--half tuning]

Each folder of real mammograms is cut in two by patient. The limits were set on one half, under the
tuning changes, and the other half gets the other changes. Within a half, some patients are the
source and others, under the same change, the target. See docs/explanation/verdict.md.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from scanners import HELD_OUT, TUNING, rescan
from spoilers import FAULTS, annotated_faded, annotated_hollowed

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.patients import identity
from mammostyle.evaluation import content
from mammostyle.evaluation.fidelity.examination import Case
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.fidelity.lesions import annotated
from mammostyle.evaluation.fidelity.scores import fidelity_scores
from mammostyle.evaluation.fidelity.tiles import Pair
from mammostyle.evaluation.findings import worst
from mammostyle.evaluation.judgement import Evidence, judge
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.evaluation.trial import StoredOutputs
from mammostyle.evaluation.verdict import Thresholds, judge_fidelity
from mammostyle.imaging.prepare import Preprocessing, prepare
from mammostyle.patches.annotated import outlines

SIDE, MARGIN = 128, 24


@dataclass(frozen=True)
class Images:
    """An ImageSet in memory. A change sees `margin` px around each, which the verdict does not."""

    pixels: list
    records: list
    margin: int = 0
    lesions: list | None = None

    def __len__(self):
        return len(self.pixels)

    def read(self, indices):
        return np.stack([self.pixels[index] for index in indices])[:, None]

    @property
    def people(self):
        return [identity(record) for record in self.records]

    @property
    def shapes(self):
        return [each.shape for each in self.pixels]

    def under(self, change=None, seed=0):
        inner = slice(self.margin, -self.margin or None)
        changed = (rescan(x, change, seed + i) if change else x for i, x in enumerate(self.pixels))
        return Images([each[inner, inner] for each in changed], self.records)

    def spoilt(self, fault, strength):
        return replace(self, pixels=[fault(x, i, strength) for i, x in enumerate(self.pixels)])


def patients(folder, half, count):
    """The whole images of the source and of the target, one for each patient."""
    records = {identity(r): r for r in read_domain("folder", folder, key="source").records}
    chosen = [records[name] for name in sorted(records)[half == "held_out" :: 2]]
    sides = []
    for side in (chosen[0::2][:count], chosen[1::2][:count]):
        images, lesions = [], []
        for record in side:
            longest = min(1024, max(record.shape))
            image = prepare(
                record.path, Preprocessing(long_side=longest, normalise="percentile", fit="none")
            )
            images.append(np.maximum(image.pixels, np.float32(1 / 255)) * image.mask)
            masks = outlines(record, image.geometry)
            lesions.append([m & image.mask for m in masks if isinstance(m, np.ndarray)][:1])
        bare = [replace(r, masks=(), boxes=(), shape=(0, 0), spacing_mm=None) for r in side]
        sides.append(Images(images, bare, lesions=lesions))
    return sides


def crops(images, each=2):
    """At random places that are mostly tissue, so that some cross the skin."""
    random, pixels, records, side = np.random.default_rng(0), [], [], SIDE + 2 * MARGIN
    for image, record in zip(images.pixels, images.records, strict=True):
        corners = random.integers(0, np.subtract(image.shape, side), (300, 2))
        windows = (image[row : row + side, column : column + side] for row, column in corners)
        found = [w for w in windows if (w[MARGIN:-MARGIN, MARGIN:-MARGIN] > 0).mean() > 0.6][:each]
        pixels, records = pixels + found, records + [record] * len(found)
    return Images(pixels, records, MARGIN)


@cache
def scorer():
    return Scorer([], MetricSettings(), Path(tempfile.mkdtemp()), torch.device("cpu"))


def verdict(source, translator, looks, *, live=False):
    """As `evaluate` reaches it, without the scores that do not decide."""
    measures = content.quick_measures(scorer().settings)
    arm, probed = {"translated": translator}, ["translated"] * live
    (ours,) = (
        scorer().measure(arm, source, measures, [], probed=probed, examiner=Examiner()).values()
    )
    return judge(Evidence(ours.examination, ours, source.people, looks), {}, {}, Thresholds())[0]


def setting(source, target, change):
    """The source, its honest translation, and the looks of source and target."""
    before, wanted = source.under(), target.under(change, 10_000)
    return before, source.under(change), [scorer().looks(x, Examiner()) for x in (before, wanted)]


def live(change):
    def translator(images, *, seeds=None, origins=None):
        pairs = zip(images[:, 0].numpy(), seeds, strict=True)
        return torch.from_numpy(np.stack([rescan(x, change, seed) for x, seed in pairs]))[:, None]

    return translator


def outcome(findings, label, expected):
    found = worst(each.outcome for each in findings.values())
    if found != expected:
        checks = [c for each in findings.values() for c in each.checks if c.outcome != "pass"]
        print(
            f"  {label}: {found}",
            *(f"{c.name} {c.score}" for c in checks),
            sep="\n    ",
            flush=True,
        )
    return found


def honest_changes(wholes, cropped, changes, whole_patients):
    counts = defaultdict(Counter)
    for (name, (source, target)), change in product(wholes.items(), changes):
        few = Images(source.pixels[:whole_patients], source.records[:whole_patients])
        before, after, looks = setting(few, target, change)
        found = verdict(before, StoredOutputs(after), looks)
        counts["Whole images"][outcome(found, f"{name} {change} whole", "pass")] += 1
        before, after, looks = cropped(name, change)
        found = verdict(before, StoredOutputs(after), looks)
        counts["Crops"][outcome(found, f"{name} {change} crops", "pass")] += 1
        before, _, looks = setting(*(each.under() for each in map(crops, (source, target))), change)
        found = verdict(before, live(change), looks, live=True)
        counts["Crops, with planted lesions"][outcome(found, f"{name} {change} live", "pass")] += 1
    print("\n| Honest changes | Pass | Inconclusive | Fail |\n|---|---|---|---|")
    for mode, found in counts.items():
        print(
            f"| {mode} | {found['pass']} | {found['inconclusive']} | {found['fail']} |", flush=True
        )


def beneath(names, changes, index, count):
    """`count` pairs of a folder and a change, other ones for each `index`."""
    return [
        (names[(index + k) % len(names)], changes[(index + k) % len(changes)]) for k in range(count)
    ]


def faults(names, cropped, changes, weaker):
    print("\n| Fault | Topic | Strength: fails there, and passes overall, of all |\n|---|---|---|")
    for index, (kind, fault) in enumerate(FAULTS.items()):
        cells = []
        for strength in fault.strengths[: 3 if weaker else 1]:
            usual, caught, passed = strength == fault.strengths[0], 0, 0
            pairs = beneath(names, changes, index, len(changes) if usual else weaker)
            for name, change in pairs:
                before, after, looks = cropped(name, change)
                found = verdict(before, StoredOutputs(after.spoilt(fault, strength)), looks)
                caught += found[fault.topic].outcome == "fail"
                passed += all(each.outcome == "pass" for each in found.values())
                if usual and found[fault.topic].outcome != "fail":
                    outcome(found, f"{kind} on {name} {change}", None)
            cells.append(f"{strength:g}: {caught}, {passed} of {len(pairs)}")
        print(f"| {kind} | {fault.topic} | {'; '.join(cells)} |", flush=True)
    idle = Counter()
    for name, change in product(names, changes):
        before, _, looks = cropped(name, change)
        idle[verdict(before, StoredOutputs(before), looks)["style"].outcome] += 1
    print(f"\nStyle, when nothing is done: {dict(idle)}")


def annotated_lesions(wholes, changes, count):
    """Each folder's first `count` annotated lesions, under half of the changes each."""
    kinds = [(None, 0), *product([annotated_faded], (0.95, 0.7, 0.5))]
    kinds += product([annotated_hollowed], (1, 0.5))
    failed = Counter()
    for index, change in enumerate(changes):
        source, _ = list(wholes.values())[index % len(wholes)]
        marked = [(x, *m) for x, m in zip(source.pixels, source.lesions, strict=True) if np.any(m)]
        rows = defaultdict(list)
        for person, (image, mask) in enumerate(marked[:count]):
            honest = rescan(image, change, person)
            for fault, strength in kinds:
                output = fault(honest, mask, strength).clip(0, 1) if fault else honest
                pair = Pair(
                    *(torch.from_numpy(np.float32(x)) for x in (image, output)),
                    torch.from_numpy(image > 0),
                )
                case = Case("", str(person), pair, lesions=[torch.from_numpy(mask)])
                rows[fault, strength] += annotated(case, torch.device("cpu")).rows
        for kind, found in rows.items():
            scores = fidelity_scores(pd.DataFrame(found))
            failed[kind] += (
                judge_fidelity(scores, {}, Thresholds(), count)["lesions"].outcome == "fail"
            )
    print(f"\n| Annotated lesions | Strength | Fails, of {len(changes)} |\n|---|---|---|")
    for (fault, strength), fails in failed.items():
        print(f"| {fault.__name__ if fault else 'as they are'} | {strength:g} | {fails} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--half", choices=["tuning", "held_out"], default="held_out")
    parser.add_argument("--tables", nargs="+", default=["honest", "faults", "annotated"])
    parser.add_argument("--patients", type=int, default=30, help="on each side")
    parser.add_argument("--whole", type=int, default=14, help="source patients seen whole")
    parser.add_argument("--weaker", type=int, default=4, help="cases for each weaker strength")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    names = [each.__name__ for each in (TUNING if arguments.half == "tuning" else HELD_OUT)]
    sets = {f.name: patients(f, arguments.half, arguments.patients) for f in arguments.folders}
    prepared = cache(lambda name, change: setting(*map(crops, sets[name]), change))
    if "honest" in arguments.tables:
        honest_changes(sets, prepared, names, arguments.whole)
    if "faults" in arguments.tables:
        faults(list(sets), prepared, names, arguments.weaker)
    if "annotated" in arguments.tables:
        annotated_lesions(sets, names, arguments.whole)
