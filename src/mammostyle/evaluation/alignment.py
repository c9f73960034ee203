"""Whether a translator leaves tissue where it was, and bright where it was bright."""

from dataclasses import dataclass

from torch import Tensor

from mammostyle.metrics import estimate_shift, polarity

MAX_SHIFT_PX = 0.5
MAX_INVERTED_SHARE = 0.05


@dataclass(frozen=True)
class Alignment:
    """Medians over images; NaN if every image or translation is constant."""

    shift_px: float
    polarity: float
    """The correlation of an image with its translation: near 1 is sound, and negative inverted."""
    inverted_share: float

    @classmethod
    def measure(cls, source: Tensor, translated: Tensor) -> "Alignment":
        correlations = polarity(source, translated)
        return cls(
            float(estimate_shift(source, translated).norm(dim=1).nanquantile(0.5)),
            float(correlations.nanquantile(0.5)),
            float((correlations < 0).double().mean()),
        )

    def faults(self) -> list[str]:
        faults = []
        if self.shift_px > MAX_SHIFT_PX:
            faults.append(f"shifts tissue by {self.shift_px:.2f} px")
        if self.inverted_share > MAX_INVERTED_SHARE:
            faults.append(f"inverts the intensities of {self.inverted_share:.0%} of patches")
        return faults
