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
    """A score's label, its meaning, and which way is better."""

    label: str
    meaning: str = ""
    better: str = ""


CONTENT = {
    "ssim": Term("SSIM", "Local brightness, contrast and structure; hurt by shifts", "higher"),
    "psnr": Term("PSNR", "Pixel error in dB; the mean leaves out unchanged images", "higher"),
    "mse": Term("MSE", "Mean squared pixel error", "lower"),
    "fsim": Term("FSIM", "Edges and phase; blind to inversion", "higher"),
    "cw_ssim": Term("CW-SSIM", "Coarse structure; forgives shifts, blur and inversion", "higher"),
    "cw_ssim_fine": Term("CW-SSIM, fine", "The same at a scale that sees blur", "higher"),
    "cw_ssim_1d": Term("CW-SSIM, 1-D", "pyssim's index, for comparing with its users", "higher"),
    "dists": Term("DISTS", "Structure and texture in VGG16's features", "lower"),
    "polarity": Term("Polarity", "Correlation with the source; negative if inverted", "higher"),
    "inverted_share": Term("Inverted images", "Share with negative polarity", "lower"),
    "identical_share": Term("Unchanged images", "Share that equal their source"),
    "dense_fraction": Term("Dense fraction", "Share of tissue in an image's brighter class"),
    "dense_fraction_change": Term("Change in dense fraction", "After less before", "nearer 0"),
}
LESIONS = {
    "lesion_retention_median": Term(
        "Lesion retention, median", "Share of a planted lesion's contrast that is kept", "nearer 1"
    ),
    "lesion_retention_p5": Term(
        "Lesion retention, 5th percentile", "One lesion in twenty keeps less", "nearer 1"
    ),
    "annotated_retention_median": Term(
        "Annotated retention, median", "The same for the lesions marked in the data", "nearer 1"
    ),
    "annotated_retention_p5": Term(
        "Annotated retention, 5th percentile", "One of those in twenty keeps less", "nearer 1"
    ),
    "added_spot_share": Term(
        "Added spots", "Share of images with an added or amplified bright spot", "lower"
    ),
}
APPEARANCE = {
    **{
        f"{trait}_ratio": Term(label, f"{meaning}, as a multiple of the target's", "nearer 1")
        for trait, label, meaning in (
            ("grain", "Grain", "The finest detail"),
            ("fine_detail", "Fine detail", "Detail of about 2 px"),
            ("coarse_detail", "Coarse detail", "Detail of about 4 px"),
            ("contrast", "Contrast", "The tissue's larger structures"),
        )
    },
    "brightness_gap": Term("Brightness", "The tissue's mean less the target's", "nearer 0"),
}
FIDELITY = {
    "unexplained_structure": Term(
        "Unexplained structure", "The largest in 9 of 10 patients; grain gives about 3", "lower"
    ),
    "unexplained_structure_max": Term("Unexplained structure, worst", "Anywhere", "lower"),
    "invented_texture": Term("Invented texture", "As a share of the tissue's own", "lower"),
    "periodic_peak": Term("Periodic pattern", "Its strength; chance gives about 1", "lower"),
    "detail_kept": Term("Detail kept", "Share of fine detail that is the source's", "higher"),
    "clipped_share": Term("Clipped tissue", "Share that became flat white or black", "lower"),
    "polarity_min": Term("Polarity, worst", "Negative where tissue is inverted", "higher"),
}
LESIONS |= {
    "unexplained_spot": Term("Unexplained bright spot", "The largest in 9 of 10 patients", "lower"),
    "unexplained_spot_max": Term("Unexplained bright spot, worst", "Anywhere", "lower"),
    **{
        name: Term(label, "Contrast over what the change of scanner predicts", "nearer 1")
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
    "annotated_distortion": Term("Annotated lesions' shape", "Its change, at worst", "lower"),
    "speck_visibility": Term("Specks on the new scanner", "Contrast that the change itself leaves"),
    "mass_visibility": Term("Masses on the new scanner", "Contrast that the change itself leaves"),
}
REGISTRATION = {
    "local_shift_px": Term("Local shift", "The largest in 9 of 10 patients, in pixels", "lower"),
    "shift_px": Term("Shift", "Median distance that the tissue moved, in pixels", "lower"),
    "shift_px_p95": Term("Shift, 95th percentile", "One image in twenty moved more", "lower"),
    "ssim_cropped": Term("SSIM before", "Without the border, not yet registered", "higher"),
    "ssim_registered": Term("SSIM registered", "With the shift undone", "higher"),
    "ssim_registered_p5": Term(
        "SSIM registered, 5th percentile", "One in twenty is worse", "higher"
    ),
    "psnr_cropped": Term("PSNR before", "Without the border, not yet registered", "higher"),
    "psnr_registered": Term("PSNR registered", "With the shift undone", "higher"),
    "sharpness_kept": Term(
        "Sharpness kept", "What registering leaves of it; blur can flatter SSIM", "nearer 1"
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
            fd: Term(frechet, "Between Gaussians of the features; small sets inflate it", "lower"),
            f"gap_closed_{fd}": Term(
                f"Gap closed ({encoder})", "0 is as untranslated, and 1 as real images", "higher"
            ),
            kd: Term(kernel, "Mean over random subsets; can be negative", "lower"),
            f"{kd}_std": Term(f"{kernel}, deviation", "Between those subsets; no standard error"),
            f"{kd}_all_pairs": Term(f"{kernel}, all pairs", "From both whole sets", "lower"),
            f"{kd}_between_people": Term(
                f"{kernel}, between people", "Without pairs from one person", "lower"
            ),
        }
        if encoder == "clip":
            terms["clip_mmd"] = Term("CLIP-MMD", "Gaussian kernel on CLIP's embeddings", "lower")
    return terms


def all_terms(encoders: Iterable[str]) -> dict[str, Term]:
    """The terms of style, content, lesions and registration, by score name."""
    return style_terms(encoders) | APPEARANCE | FIDELITY | CONTENT | LESIONS | REGISTRATION


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant digits, but a large value whole rather than with an exponent."""
    if value is None:
        return "n/a"
    if value == 0:
        return "0"
    return f"{value:,.0f}" if round(abs(value), 1) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"
