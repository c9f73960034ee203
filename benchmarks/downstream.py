"""The downstream trial where the answer is known, and on real masses.

python benchmarks/downstream.py SAMPLES OUTPUT_DIR [known] [null] [real] [--model physical]

SAMPLES holds the folder domains cbis_masses and cdd_masses. Finished trials are kept, so give a new
OUTPUT_DIR once the translator has changed.

known: Lesions are planted in real tissue. Half of the people are the source, and the others are
    rescanned by a simulated scanner. The oracle trains on that very change.
null: Source and target are random halves of one set, so no arm has anything to gain.
real: From each set of masses to the other.
"""

import argparse
import json
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from scipy import ndimage

import mammostyle as ms
from mammostyle.config.keywords import as_overrides
from mammostyle.config.request import Request
from mammostyle.config.verbs import resolve
from mammostyle.datasets.domains import read_domain
from mammostyle.evaluation.downstream import trial
from mammostyle.evaluation.downstream.cases import Cases
from mammostyle.evaluation.downstream.classifier import load_classifier
from mammostyle.evaluation.downstream.folds import Candidate
from mammostyle.evaluation.downstream.probe import Encoder, Probe
from mammostyle.evaluation.downstream.restyling import restyled, translated
from mammostyle.evaluation.downstream.results import DownstreamResults, summarise
from mammostyle.imaging.prepare import Preprocessing, prepare
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.histogram import HistogramMatching
from mammostyle.patches.labelled import Cutting, labelled_patches
from mammostyle.report.downstream import conclusion
from mammostyle.settings import parse
from mammostyle.translator import identity
from mammostyle.workflows.downstream import run_trial
from mammostyle.workflows.inputs import draw_patches
from mammostyle.workflows.trial_plan import plan_trial

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from scanners import rescan

# The last is local, which no translator of ours fits.
CHANGES = ("film", "low_dose", "adaptive_low_dose")
LESIONS, REACH, CONTRAST = 6, 6, 0.12
RUN = {"experiment": "small", "data": "whole", "metrics": "basic", "test": False}
DATA = {"long_side": 512, "patch_size": 64, "patches": {"train": 400, "validation": 100}}
PLANTED = {"downstream.context": None, "downstream.size": 64, "downstream.per_image": 2 * LESIONS}
NULL_FITS, NULL_SPLITS, FITTED_ON = 4, 10, 20


@dataclass(frozen=True, eq=False)
class Oracle(TrainedTranslator):
    change: str = ""

    def translate(self, image, seed=0, strength=1.0):
        return rescan(image.as_read, self.change, seed)


def with_lesions(record, random):
    """The breast with small masses and clusters of specks, and their boxes."""
    image = prepare(record.path, Preprocessing(long_side=512, normalise="percentile", fit="none"))
    pixels, room = 0.1 + 0.7 * image.pixels, ndimage.minimum_filter(image.mask, 41, mode="constant")
    rows, columns = np.ogrid[: len(pixels), : pixels.shape[1]]
    boxes = []
    while room.any() and len(boxes) < LESIONS:
        row, column = random.choice(np.argwhere(room))
        if len(boxes) % 2:
            for down, across in random.integers(-REACH + 1, REACH, (5, 2)):
                along = CONTRAST * np.exp(-((columns - column - across) ** 2))
                pixels += along * np.exp(-((rows - row - down) ** 2))
        else:
            pixels += CONTRAST * np.clip((REACH - np.hypot(rows - row, columns - column)) / 3, 0, 1)
        boxes.append([int(column - REACH), int(row - REACH), 2 * REACH + 1, 2 * REACH + 1])
        room &= np.hypot(rows - row, columns - column) > 8 * REACH
    return pixels.clip(0, 1) * image.mask, boxes


def write_site(folder, records, change=None):
    if (folder / "labels.csv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, record in enumerate(records):
        pixels, boxes = with_lesions(record, np.random.default_rng([number, bool(change)]))
        pixels = rescan(pixels, change, number) if change else pixels
        Image.fromarray(np.rint(pixels * 65535).astype(np.uint16)).save(folder / f"{number}.png")
        rows.append({"file": f"{number}.png", "person": record.person, "boxes": json.dumps(boxes)})
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    return folder


def fit(given, name, source, target, overrides=None):
    """The translator's run."""
    folder = given.output / name / "run"
    if not (folder / "validation.json").exists():
        keys = {"data": DATA, "workers": given.workers, "cache_dir": given.output / "cache"}
        ms.train(
            source=source,
            target=target,
            model=given.model,
            output_dir=folder,
            **RUN,
            overrides=keys | (overrides or {}),
        )
    return folder


def settings(given, run, folder, overrides=None):
    keys = {"checkpoint": run, "output_dir": folder, "workers": given.workers}
    return resolve(Request.of("downstream", as_overrides(keys, overrides)))[1]


def results_of(keys, oracle=None):
    file = keys.output_dir / "downstream.json"
    if not file.exists():
        started, used = time.perf_counter(), time.process_time()
        plan = plan_trial(keys)
        if oracle:
            truth = Oracle(identity, keys.preprocessing("source"), change=oracle)
            added = Candidate("_oracle", (truth, None))
            folds = [replace(each, candidates=[*each.candidates, added]) for each in plan.folds]
            plan = replace(plan, folds=folds)
        keys.output_dir.mkdir(parents=True, exist_ok=True)
        run_trial(plan)
        wall, cpu = time.perf_counter() - started, time.process_time() - used
        print(f"The trial took {wall:.0f} s, and {cpu:.0f} s of this process's CPU time.")
    return parse(DownstreamResults, json.loads(file.read_text()))


def cell(score, sign="+"):
    if score is None:
        return ""
    limits = "" if score.low is None else f" ({score.low:{sign}.3f}, {score.high:{sign}.3f})"
    return f"{score.value:{sign}.3f}{limits}"


def show(title, results):
    """A table in Markdown."""
    oracle, rows = results.arms.get("translated_oracle"), []
    for name, arm in results.arms.items():
        rates, gain = arm.at_threshold, arm.balanced_accuracy_gain
        sensitivity, specificity = rates["sensitivity"].value, rates["specificity"].value
        rows.append(
            {
                "Arm": f"`{name}`",
                "AUC": f"{arm.auc.value:.3f}",
                "Gain in AUC": cell(arm.gain),
                "Sens., spec.": f"{sensitivity:.2f}, {specificity:.2f}",
                "Balanced accuracy": f"{rates['balanced_accuracy'].value:.3f}",
                "Gain": cell(gain),
                "Over wide": cell(arm.over_wide.get("balanced_accuracy")),
            }
        )
        if oracle:
            share = gain and gain.value / oracle.balanced_accuracy_gain.value
            rows[-1]["Share of the oracle's"] = f"{share:.0%}" if gain else ""
    print(f"\n## {title}: {results.settings['sets']}\n")
    for row in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(row), "|")
    print("\nCues:", {name: cell(auc, "") for name, auc in results.cues.items()})
    print(conclusion(results), *results.warnings, sep="\n", flush=True)


def known(given):
    records = read_domain("folder", given.samples / "cbis_masses").records
    source = write_site(given.output / "planted", records[1::2])
    for change in given.changes:
        target = write_site(given.output / change / "target", records[::2], change)
        run = fit(given, change, source, target, {"data.patch_size": 32})
        show(change, results_of(settings(given, run, run.with_name("trial"), PLANTED), change))


def real(given):
    run = fit(given, "masses", given.samples / "cbis_masses", given.samples / "cdd_masses")
    for direction in ("forward", "backward"):
        keys = settings(given, run, run.with_name(direction), {"direction": direction})
        show(f"Real masses, {direction}", results_of(keys))


def null(given):
    """Whatever learns without labels is fitted on people set aside, so that features can be kept.

    Each of a few such fits serves several splits of the other people.
    """
    root = given.samples / "cdd_masses"
    records, random = read_domain("folder", root).records, np.random.default_rng(0)
    cases = encoder = None
    counts = []
    for number in range(NULL_FITS):
        order = [records[index] for index in random.permutation(len(records))]
        ours, theirs = order[:FITTED_ON], order[FITTED_ON : 2 * FITTED_ON]
        where = {
            f"{side}.where.person": [record.person for record in own]
            for side, own in (("source", ours), ("target", theirs))
        }
        run = fit(given, f"null_{number}", root, root, where)
        keys = settings(given, run, run.with_name("trial"))
        cutting = Cutting(replace(keys.preprocessing("source"), fit="none"), 8, 4000, 1.5, 64)
        if cases is None:
            patches = labelled_patches(records, None, replace(cutting, workers=keys.jobs))[0]
            cases = Cases.of(patches, "lesion")
            network = load_classifier(keys.downstream, 64).build(0, headless=True)
            encoder = Encoder(keys.trainer.arrange(network))
        free = order[2 * FITTED_ON :]
        patches = cases.among(free).patches
        curve = HistogramMatching.fit(
            *(draw_patches(keys, "source", r, 400) for r in (ours, theirs))
        )
        forward, backward = plan_trial(keys).folds[0].candidates[0].translators
        versions = {"histogram_matched": restyled(patches, curve)}
        for name, trained in (("translated", forward), ("harmonised", backward)):
            if trained:
                (versions[name],) = translated(patches, trained, cutting)
        probe = Probe(encoder.rebased(cases.among(ours).patches), keys.downstream.share)
        place = {patch: index for index, patch in enumerate(patches)}
        for _ in range(NULL_SPLITS):
            halves = np.array_split(random.permutation(len(free)), 2)
            source, test = (
                Cases.of(cases.among([free[index] for index in half]).patches, "lesion")
                for half in halves
            )
            copies, harmonised = {}, {}
            for name, version in versions.items():
                if name == "harmonised":
                    harmonised[name] = [version[place[patch]] for patch in test.patches]
                else:
                    copies[name] = [[version[place[patch]] for patch in source.patches]]
            fold = trial.Round(probe, source, test, copies, harmonised, cases.among(theirs).patches)
            calls = trial.run_arms([fold], test)
            calls["target"] = trial.ceiling(probe, trial.cross_validation(test, test), test)
            arms, advice = summarise(calls, test.truth)
            counts += [
                {
                    "arm": name,
                    "gain in AUC": arm.gain.low > 0,
                    "in balanced accuracy": arm.balanced_accuracy_gain.low > 0,
                    "in either": max(arm.gain.low, arm.balanced_accuracy_gain.low) > 0,
                    "advised": advice.outcome == "use" and advice.remedy == name,
                    "loss in either": min(arm.gain.high, arm.balanced_accuracy_gain.high) < 0,
                }
                for name, arm in arms.items()
                if arm.gain
            ]
    print(f"\n## Of {NULL_FITS * NULL_SPLITS} trials with one set as source and target\n")
    print(pd.DataFrame(counts).groupby("arm", sort=False).sum().to_string(), flush=True)


def main():
    parts = {part.__name__: part for part in (known, null, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--model", default="physical")
    parser.add_argument("--changes", nargs="+", default=CHANGES)
    parser.add_argument("--workers", type=int, default=1, help="processes, and torch's threads")
    given = parser.parse_args()
    given.output = given.output.resolve()
    torch.set_num_threads(given.workers)
    for name in given.parts or parts:
        parts[name](given)


if __name__ == "__main__":
    main()
