"""What each score is called, what it means, and how its value is written."""

from collections.abc import Iterable
from dataclasses import dataclass

from mammostyle.evaluation.style import distance_names

ARMS = {
    "translated": "Translated",
    "untranslated": "Untranslated",
    "histogram_matched": "Histogram matched",
    "physical": "Physical",
    "real": "Real",
}
SET_ARMS = {"translated": "Scored", "real": "Real", "target": "Target"}


@dataclass(frozen=True)
class Term:
    """A score's label, its meaning, which way is better, and what a faithful translation gets."""

    label: str
    meaning: str = ""
    better: str = ""
    faithful: str = ""

    @property
    def direction(self) -> str:
        """Such as `Lower is better.`; empty if neither way is."""
        return f"{self.better.capitalize()} is better." if self.better else ""

    @property
    def explanation(self) -> str:
        """All but the label, in sentences."""
        faithful = self.faithful and f"A faithful translation gets {self.faithful}."
        return " ".join(
            filter(None, (self.meaning and f"{self.meaning}.", self.direction, faithful))
        )


_BELOW_1 = "less than 1, the more so the more the scanners differ"
_ABOVE_0 = "more than 0, the more so the more the scanners differ"
_FINITE = "less, the more the scanners differ"
_AS_THE_SCANNER = "less than 1 on a softer scanner, and more on a sharper one"
_AS_REAL = "about what real images get"
_GRAIN = "about 3, from grain"


def _terms(better: str, faithful: str, **named: tuple[str, str]) -> dict[str, Term]:
    return {name: Term(*words, better, faithful) for name, words in named.items()}


APPEARANCE = {
    **_terms(
        "nearer 1",
        "about 1",
        grain_ratio=("Grain", "The finest detail, as a multiple of the target's"),
        fine_detail_ratio=("Fine detail", "Detail of about 2 px, as a multiple of the target's"),
        coarse_detail_ratio=(
            "Coarse detail",
            "Detail of about 4 px, as a multiple of the target's",
        ),
        contrast_ratio=("Contrast", "Larger structures, as a multiple of the target's"),
    ),
    "brightness_gap": Term(
        "Brightness", "The tissue's mean less the target's", "nearer 0", "about 0"
    ),
}
FIDELITY = {
    **_terms(
        "lower",
        _GRAIN,
        unexplained_structure=(
            "Unexplained structure",
            "The largest change that no scanner makes, which 9 in 10 patients stay within",
        ),
    ),
    "unexplained_structure_max": Term(
        "Unexplained structure, worst", "The largest anywhere", "lower", "under 10"
    ),
    "invented_texture": Term(
        "Invented texture", "As a share of the tissue's own", "lower", "under 0.08"
    ),
    "periodic_peak": Term(
        "Periodic pattern", "The strength of any added grid or stripes", "lower", "about 1"
    ),
    "detail_kept": Term(
        "Detail kept",
        "Share of fine detail that is the source's",
        "higher",
        "near 1, or less where grain is added",
    ),
    "clipped_share": Term(
        "Clipped tissue", "Share that became flat white or black", "lower", "about 0"
    ),
    "polarity_min": Term(
        "Polarity, worst", "Negative where tissue is inverted", "higher", "more than 0"
    ),
    "local_shift_px": Term(
        "Local shift", "Pixels of movement that 9 in 10 patients stay within", "lower", "about 0"
    ),
}
LESIONS = {
    "unexplained_spot": Term(
        "Unexplained bright spot",
        "The largest added or erased spot, which 9 in 10 patients stay within",
        "lower",
        _GRAIN,
    ),
    "unexplained_spot_max": Term(
        "Unexplained bright spot, worst", "The largest anywhere", "lower", "under 10"
    ),
    **{
        name: Term(
            label, "Contrast over what the change of scanner predicts", "nearer 1", "about 1"
        )
        for name, label in (
            ("planted_gain_calcifications", "Planted specks, median"),
            ("planted_gain_mass", "Planted masses, median"),
            ("planted_gain_line", "Planted lines, median"),
            ("planted_gain_low", "Planted lesions, low end"),
            ("planted_gain_high", "Planted lesions, high end"),
            ("own_gain_low", "The images' own specks and masses, low end"),
            ("own_gain_high", "The images' own specks and masses, high end"),
            ("annotated_gain_low", "Annotated lesions, low end"),
            ("annotated_gain_high", "Annotated lesions, high end"),
        )
    },
    "annotated_distortion": Term(
        "Annotated lesions' shape", "Its change, at worst", "lower", "under 0.25"
    ),
    **_terms(
        "",
        _AS_THE_SCANNER,
        speck_visibility=("Specks on the new scanner", "Contrast that the change itself leaves"),
        mass_visibility=("Masses on the new scanner", "Contrast that the change itself leaves"),
    ),
}
CONTENT = {
    "ssim": Term(
        "SSIM", "Local brightness, contrast and structure; hurt by shifts", "higher", _BELOW_1
    ),
    "psnr": Term("PSNR", "Pixel error in dB, without unchanged images", "higher", _FINITE),
    "mse": Term("MSE", "Mean squared pixel error", "lower", _ABOVE_0),
    **_terms(
        "higher",
        "less than 1",
        fsim=("FSIM", "Edges and phase; blind to inversion"),
        cw_ssim=("CW-SSIM", "Coarse structure; forgives shifts, blur and inversion"),
        cw_ssim_fine=("CW-SSIM, fine", "The same at a scale that sees blur"),
        cw_ssim_1d=("CW-SSIM, 1-D", "pyssim's index, for comparing with its users"),
    ),
    "dists": Term("DISTS", "Structure and texture in VGG16's features", "lower", "more than 0"),
    "polarity": Term(
        "Polarity", "Correlation with the source; negative if inverted", "higher", "near 1"
    ),
    "inverted_share": Term("Inverted images", "Share with negative polarity", "lower", "0"),
    "identical_share": Term("Unchanged images", "Share that equal their source", "", "0"),
    "dense_fraction": Term(
        "Dense fraction", "Share of tissue in an image's brighter class", "", "about the source's"
    ),
    "dense_fraction_change": Term(
        "Change in dense fraction", "After less before", "nearer 0", "near 0"
    ),
}
RETENTION = {
    **_terms(
        "nearer 1",
        _AS_THE_SCANNER,
        lesion_retention_median=("Lesion retention, median", "A planted lesion's contrast kept"),
        lesion_retention_p5=("Lesion retention, 5th percentile", "One in twenty keeps less"),
        annotated_retention_median=("Annotated retention, median", "The same for marked lesions"),
        annotated_retention_p5=("Annotated retention, 5th percentile", "One in twenty keeps less"),
    ),
    "added_spot_share": Term(
        "Added spots",
        "Share of images with an added or amplified bright spot",
        "lower",
        "0, or more on a sharper scanner",
    ),
}
REGISTRATION = {
    **_terms(
        "lower",
        "about 0",
        shift_px=("Shift", "Median distance that the tissue moved, in pixels"),
        shift_px_p95=("Shift, 95th percentile", "One image in twenty moved more"),
    ),
    **_terms(
        "higher",
        "the same before and after",
        ssim_cropped=("SSIM before", "Without the border, not yet registered"),
        ssim_registered=("SSIM registered", "With the shift undone"),
        psnr_cropped=("PSNR before", "Without the border, not yet registered"),
        psnr_registered=("PSNR registered", "With the shift undone"),
    ),
    "ssim_registered_p5": Term(
        "SSIM registered, 5th percentile", "One in twenty is worse", "higher", "less than 1"
    ),
    "sharpness_kept": Term(
        "Sharpness kept", "What registering leaves of it; blur can flatter SSIM", "nearer 1", "1"
    ),
}


def style_terms(encoders: Iterable[str]) -> dict[str, Term]:
    """The terms of each encoder's distances, by score name."""
    terms: dict[str, Term] = {}
    for encoder in encoders:
        fd, kd = distance_names(encoder)
        frechet, kernel = f"Fréchet distance ({encoder})", f"Kernel distance ({encoder})"
        if encoder == "inception":
            frechet, kernel = "FID", "KID"
        terms |= {
            fd: Term(
                frechet,
                "How unlike the target an encoder finds the images; small sets inflate it",
                "lower",
                _AS_REAL,
            ),
            f"gap_closed_{fd}": Term(
                f"Gap closed ({encoder})",
                "0 is as untranslated, and 1 as real images",
                "higher",
                "about 1",
            ),
            kd: Term(kernel, "Mean over random subsets; can be negative", "lower", _AS_REAL),
            f"{kd}_std": Term(f"{kernel}, deviation", "Between those subsets; no standard error"),
            f"{kd}_all_pairs": Term(
                f"{kernel}, all pairs", "From both whole sets", "lower", _AS_REAL
            ),
            f"{kd}_between_people": Term(
                f"{kernel}, between people", "Without pairs from one person", "lower", "about 0"
            ),
        }
        if encoder == "clip":
            meaning = "Gaussian kernel on CLIP's embeddings"
            terms["clip_mmd"] = Term("CLIP-MMD", meaning, "lower", _AS_REAL)
    return terms


def all_terms(encoders: Iterable[str]) -> dict[str, Term]:
    """The terms of style, content, lesions and registration, by score name."""
    fidelity = FIDELITY | LESIONS | CONTENT | RETENTION | REGISTRATION
    return style_terms(encoders) | APPEARANCE | fidelity


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant digits, but a large value whole rather than with an exponent."""
    if value is None:
        return "n/a"
    if value == 0:
        return "0"
    return f"{value:,.0f}" if round(abs(value), 1) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"
