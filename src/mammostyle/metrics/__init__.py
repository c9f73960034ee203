"""Scores of content (per image) and of style (per set), as functions and as torchmetrics.

Images are floats [B, 1, H, W] in [0, 1], and features are [N, D].
"""

from mammostyle.metrics.features import standardise
from mammostyle.metrics.frechet import FID, FrechetDistance, frechet_distance
from mammostyle.metrics.kernel import KID, KernelDistance, KernelEstimate, kernel_distance
from mammostyle.metrics.paired import TooSmall
from mammostyle.metrics.registration import Registration, register
from mammostyle.metrics.shift import Polarity, Shift, estimate_shift, polarity
from mammostyle.metrics.signal_to_noise import PSNR, psnr
from mammostyle.metrics.squared_error import MSE, mse
from mammostyle.metrics.structural_similarity import SSIM, ssim

__all__ = [
    "FID",
    "KID",
    "MSE",
    "PSNR",
    "SSIM",
    "FrechetDistance",
    "KernelDistance",
    "KernelEstimate",
    "Polarity",
    "Registration",
    "Shift",
    "TooSmall",
    "estimate_shift",
    "frechet_distance",
    "kernel_distance",
    "mse",
    "polarity",
    "psnr",
    "register",
    "ssim",
    "standardise",
]
