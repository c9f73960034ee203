"""Whether a translator erases lesions or invents them. See docs/explanation/lesions.md."""

from mammostyle.evaluation.lesions.added import ADDED_CONTRAST, Spots, added_structures
from mammostyle.evaluation.lesions.annotated import annotated_retention
from mammostyle.evaluation.lesions.planted import retention
from mammostyle.evaluation.lesions.planting import PlantedLesion, Planting, plant

__all__ = [
    "ADDED_CONTRAST",
    "PlantedLesion",
    "Planting",
    "Spots",
    "added_structures",
    "annotated_retention",
    "plant",
    "retention",
]
