"""The classification task: its positive and negative classes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from mammostyle.datasets.cells import comparable
from mammostyle.datasets.labels import spell_label
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.settings import DownstreamSettings

Groups = Mapping[str, Sequence[Record]]
"""The images of each group of patients, under a name that suits a message."""

_EXAMPLE = "downstream.positive=[malignant] downstream.negative=[benign]"
_LABELS_SHOWN = 20


def choose_classes(groups: Groups, settings: DownstreamSettings) -> dict[str, bool] | None:
    """Whether each label in use is positive, or None for lesion against normal tissue."""
    bare = [name for name, group in groups.items() if not any(r.has_lesion for r in group)]
    if settings.task == "label" or (settings.task == "auto" and bare):
        return _map_labels(groups, settings)
    if bare:
        raise UserError(
            f"downstream.task=lesion needs masks or boxes, and {bare[0]} have none. Add them, or "
            "set downstream.task=label."
        )
    if settings.positive or settings.negative or settings.ignore:
        raise UserError(
            "The task is lesion against normal tissue, which uses no image label. Set "
            "downstream.task=label, or omit downstream.positive, negative and ignore."
        )
    return None


def _map_labels(groups: Groups, settings: DownstreamSettings) -> dict[str, bool]:
    def refusal(problem: str) -> UserError:
        found = [f"  {name}: {_count_labels(group)}" for name, group in groups.items()]
        return UserError("\n".join([problem, "The labels found:", *found]))

    roles: dict[str, str] = {}
    for role in ("positive", "negative", "ignore"):
        for label in getattr(settings, role):
            if (other := roles.setdefault(_spelling(label), role)) != role:
                raise UserError(f"{label} is in downstream.{other} and downstream.{role}. Choose.")
    for name, group in groups.items():
        if not any(record.label for record in group):
            raise refusal(f"The classifier needs image labels, and {name} have none.")
    labels = sorted({each.label for group in groups.values() for each in group if each.label})
    if unmapped := [label for label in labels if _spelling(label) not in roles]:
        raise refusal(
            f"The task is the image's label, and these have no class: "
            f"{', '.join(unmapped[:_LABELS_SHOWN])}. Put each in downstream.positive, "
            f"downstream.negative or downstream.ignore, such as {_EXAMPLE}."
        )
    used = [label for label in labels if roles[_spelling(label)] != "ignore"]
    classes = {label: roles[_spelling(label)] == "positive" for label in used}
    for name, group in groups.items():
        present = {classes[record.label] for record in group if record.label in classes}
        if len(present) < 2:
            missing = "negative" if True in present else "positive"
            raise refusal(
                f"An AUC needs both classes, and {name} have no label of downstream.{missing}. "
                "Change the map, or add such people."
            )
    return classes


def _spelling(label: object) -> str:
    """Without spaces, so that BI-RADS4 needs no quotation marks in a shell."""
    return comparable(spell_label(str(label))).replace(" ", "")


def _count_labels(records: Sequence[Record]) -> str:
    counts = Counter(record.label or "no label" for record in records).most_common(_LABELS_SHOWN)
    return ", ".join(f"{label} ({count})" for label, count in sorted(counts)) or "no images"
