"""The report's first screen: whether the images can be used, and what to do next."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammostyle.evaluation.assessment import SCORING
from mammostyle.evaluation.findings import Outcome
from mammostyle.evaluation.results import Analysis
from mammostyle.evaluation.scorecard import Scorecard
from mammostyle.evaluation.style import distance_names
from mammostyle.evaluation.verdict import NOTHING_TO_TRANSLATE

# An honest change of scanner moves these too, so missing a limit on them shows no harm.
_PAPERS_SCORES = ("ssim", "lesion_retention", "annotated_retention", "added_spot")
_FURTHER = 0.05  # Of the gap, or of the untranslated distance.


@dataclass(frozen=True)
class Origin:
    """The run behind some results, in its user's words. The defaults stand for any run.

    Attributes:
        day: When its results were saved, for those that do not say.
        model: The keys that name its checkpoint, and `direction`.
        training: The keys that prepare images as it did.
        files: The further keys with which another tool's output was scored.
    """

    name: str = ""
    day: str = ""
    model: Sequence[str] = ("checkpoint=RUN",)
    source: Sequence[str] = ("source.root=A",)
    target: Sequence[str] = ("target.root=B",)
    training: Sequence[str] = ("experiment=quick",)
    files: Sequence[str] = ("translated.root=T",)


@dataclass(frozen=True)
class Step:
    """What to do next, and the words of the command that does it."""

    advice: str
    words: Sequence[str]

    @property
    def command(self) -> str:
        """For a shell."""
        return shlex.join(["mammostyle", *self.words])


@dataclass(frozen=True)
class Answer:
    """One sentence on the images, with its grounds."""

    outcome: Outcome
    sentence: str
    grounds: str
    step: Step
    baseline: str = ""
    """How the translator stands against the physical baseline."""


def answer(card: Scorecard, analysis: Analysis, origin: Origin) -> Answer:
    """What the verdict means for someone who wants to use the images."""
    if card.is_unpaired:
        return _of_a_set(card, analysis, origin)
    found = _of_a_translation(card, analysis, origin)
    if card.settings.get("scoring", 1) < SCORING:
        advice = "Score it again: today's checks find faults that those miss, and clear others."
        found = replace(
            found,
            grounds=f"An earlier version's checks gave this verdict. {found.grounds}",
            step=Step(advice, _scoring(card, origin)),
        )
        if found.outcome == "pass":
            sentence = "Not yet known: these images have passed only weaker checks than today's."
            found = replace(found, outcome="inconclusive", sentence=sentence)
    if card.settings["phantom"]:
        words = ["train", "source.root=A", "target.root=B", "experiment=quick"]
        found = replace(found, step=Step("Try two folders of your own mammograms.", words))
    return found


def _of_a_translation(card: Scorecard, analysis: Analysis, origin: Origin) -> Answer:
    outcome, style = analysis.outcome, analysis.verdict["style"]
    grounds = _grounds(analysis)
    if outcome == "fail":
        step = _another_model(card, origin)
        return Answer(outcome, f"Do not use these images: {_fault(card, analysis)}.", grounds, step)
    if NOTHING_TO_TRANSLATE in style.summary:
        sentence = "Use the images as they are: the two sites already look alike."
        words = ["inspect", *origin.source]
        step = Step("If you expected a difference, check what the folders hold.", words)
        return Answer("inconclusive", sentence, grounds, step)
    if outcome == "inconclusive":
        return _undecided(card, analysis, origin)
    sentence = "You can use these images: they have the target's look, and no check found harm."
    return Answer(outcome, sentence, grounds, _use(card, origin), _baseline(card, analysis))


def _grounds(analysis: Analysis) -> str:
    """The sentences of the findings that decide, each once."""
    deciding = [each for each in analysis.verdict.values() if each.outcome == analysis.outcome]
    sentences = (part for each in deciding for part in each.summary.rstrip(".").split(". "))
    return " ".join(f"{each}." for each in dict.fromkeys(sentences))


def _fault(card: Scorecard, analysis: Analysis) -> str:
    failed = {
        topic: [check for check in finding.checks if check.outcome == "fail"]
        for topic, finding in analysis.verdict.items()
    }
    style = failed.pop("style")
    if any(not c.name.startswith(_PAPERS_SCORES) for checks in failed.values() for c in checks):
        return "the translation harms the tissue, which is worse than doing nothing"
    closed = [check.score.value or 0 for check in style if check.name.startswith("gap_closed")]
    distances = [
        (card.arms["translated"][name].value or 0, card.arms["untranslated"][name].value or 0)
        for name in _frechets(card)
    ]
    further = distances and all(after > (1 + _FURTHER) * before for after, before in distances)
    if style and (further or min(closed, default=0) < -_FURTHER):
        return "the translation moves them away from the target, which is worse than doing nothing"
    return "they do not have the target's look" if style else "they miss a limit that was set"


def _undecided(card: Scorecard, analysis: Analysis, origin: Origin) -> Answer:
    findings = analysis.verdict.items()
    topics = listed([topic for topic, each in findings if each.outcome == "inconclusive"])
    needed = max(each.patients_needed or 0 for _, each in findings)
    grounds = f"No check has failed, but the verdict on {topics} is open."
    if any(each.counts.get("patient", {}).get("unknown") for each in analysis.cohorts):
        reason = "some images have no patient id, so the scores may flatter"
        advice = "Give each folder a labels.csv with the columns file and person, and score again."
        if "direction" in card.settings:
            advice = "Give each folder a labels.csv with the columns file and person. Train again."
            step = Step(advice, _training(card, origin, card.settings["model"]["name"]))
            return Answer("inconclusive", f"Not yet known: {reason}.", grounds, step)
    elif "target" not in card.settings:
        reason, advice = "no target was given", "Score them against a folder of target images."
    elif needed:
        people = min(card.settings[role]["people"] for role in ("source", "target"))
        reason = "there are too few patients to tell whether these images can be used"
        grounds += f" It would take about {needed:,} scored patients, and there are {people:,}."
        advice = "Add patients to both folders and score again."
        if "direction" in card.settings:
            advice += " A quarter of them become test patients. No new training is needed."
    else:
        reason, grounds = f"the checks cannot decide on {topics}", _grounds(analysis)
        advice = "Read the open checks below. Score again with more patients, or larger images."
    step = Step(advice, _scoring(card, origin))
    return Answer("inconclusive", f"Not yet known: {reason}.", grounds, step)


def _use(card: Scorecard, origin: Origin) -> Step:
    if "direction" not in card.settings:
        return _readers(origin)
    if card.settings["split"] == "validation":
        advice = "These patients also chose the checkpoint. Confirm it on the test patients."
        return Step(advice, _scoring(card, origin))
    if is_equalised(card):
        advice = "This model takes equalised patches. For whole mammograms, train it on those."
        return Step(advice, _training(card, origin, card.settings["model"]["name"]))
    advice = "Write the dataset. Then mammostyle downstream tests whether it helps a classifier."
    return Step(advice, ["translate", *origin.model, *origin.source, "output_dir=translated"])


def _another_model(card: Scorecard, origin: Origin) -> Step:
    if "direction" in card.settings and card.settings["model"]["name"] == "physical":
        advice = "The physical model does not suit these two sites. Try a network."
        return Step(advice, _training(card, origin, "residual"))
    advice = "Try the physical model, which changes only tone, sharpness and grain."
    return Step(advice, _training(card, origin, "physical"))


def _training(card: Scorecard, origin: Origin, model: str) -> list[str]:
    keys = origin.training
    if is_equalised(card):
        keys = ["experiment=quick" if card.settings.get("experiment") == "small" else "data=whole"]
    return ["train", f"model={model}", *origin.source, *origin.target, *keys]


def _scoring(card: Scorecard, origin: Origin) -> list[str]:
    if "direction" in card.settings:
        return ["evaluate", *origin.model]
    return ["evaluate", *origin.source, *origin.target, *origin.files]


def _readers(origin: Origin) -> Step:
    real = [each.replace("target", "real", 1) for each in origin.target]
    ours = origin.files[0].replace("translated", "synthetic", 1)
    advice = "Ask readers whether they can tell these images from real ones."
    return Step(advice, ["study", *real, ours, "output_dir=study"])


def _baseline(card: Scorecard, analysis: Analysis) -> str:
    less = analysis.differences.get("physical", {})
    gaps = [less[name] for name in _frechets(card) if name in less]
    if not gaps or any(gap.value is None for gap in gaps):
        return ""
    if all(gap.high is not None and gap.high < 0 for gap in gaps):
        return "On style it beats the physical baseline, which needs no training."
    if any((gap.value or 0) >= 0 for gap in gaps):
        return "On style it does not beat the physical baseline, which needs no training."
    return "On style it is not shown to beat the physical baseline: its lead may be chance."


def _of_a_set(card: Scorecard, analysis: Analysis, origin: Origin) -> Answer:
    sentences = {
        "pass": "This set passes its checks, which do not show that it looks real.",
        "fail": "Do not use this set: it fails a check.",
        "inconclusive": "Not yet known: the checks on this set are undecided.",
    }
    is_ours, passed = "step" in card.settings, analysis.outcome == "pass"
    if is_ours and passed:
        step = Step("Draw images, and look at them.", ["sample", *origin.model, "output_dir=drawn"])
    elif is_ours:
        step = Step(
            "Train for longer, or on more images.", ["train", "model=progan", *origin.target]
        )
    elif passed:
        step = _readers(origin)
    else:
        advice = "Look at the closest pairs below. Score a new set against its training images."
        step = Step(advice, ["evaluate", *origin.files, *origin.target, "trained_on.root=R"])
    return Answer(analysis.outcome, sentences[analysis.outcome], _grounds(analysis), step)


def is_equalised(card: Scorecard) -> bool:
    """Whether each scored patch was given a flat histogram."""
    return bool(card.settings["source"].get("preprocessing", {}).get("equalise"))


def _frechets(card: Scorecard) -> list[str]:
    names = (distance_names(encoder)[0] for encoder in card.settings["encoders"])
    return [name for name in names if name in card.arms["translated"]]


def listed(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
