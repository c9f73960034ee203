"""Scores of content (per image) and of style (per set), as functions and as torchmetrics.

Images are floats [B, 1, H, W] in [0, 1], and features are [N, D].
"""

from mammostyle.metrics.clip_mmd import CLIPMMD, clip_mmd
from mammostyle.metrics.complex_wavelet import CWSSIM, cw_ssim
from mammostyle.metrics.deep_similarity import DISTS, DISTSNetwork, load_dists
from mammostyle.metrics.feature_similarity import FSIM, fsim
from mammostyle.metrics.features import standardise
from mammostyle.metrics.frechet import FID, FrechetDistance, frechet_distance
from mammostyle.metrics.inception_score import InceptionEstimate, InceptionScore, inception_score
from mammostyle.metrics.kernel import KID, KernelDistance, KernelEstimate, kernel_distance
from mammostyle.metrics.line_wavelet import CWSSIM1D, cw_ssim_1d
from mammostyle.metrics.moments import (
    MomentInformation,
    image_moments,
    mutual_information,
    support_overlap,
)
from mammostyle.metrics.multiscale_similarity import MSSSIMDiversity, ms_ssim
from mammostyle.metrics.paired import TooSmall
from mammostyle.metrics.registration import Registration, register
from mammostyle.metrics.shift import Polarity, Shift, estimate_shift, polarity
from mammostyle.metrics.signal_to_noise import PSNR, psnr
from mammostyle.metrics.sliced_wasserstein import SlicedWasserstein
from mammostyle.metrics.squared_error import MSE, mse
from mammostyle.metrics.structural_similarity import SSIM, ssim

__all__ = [
    "CLIPMMD",
    "CWSSIM",
    "CWSSIM1D",
    "DISTS",
    "FID",
    "FSIM",
    "KID",
    "MSE",
    "PSNR",
    "SSIM",
    "DISTSNetwork",
    "FrechetDistance",
    "InceptionEstimate",
    "InceptionScore",
    "KernelDistance",
    "KernelEstimate",
    "MSSSIMDiversity",
    "MomentInformation",
    "Polarity",
    "Registration",
    "Shift",
    "SlicedWasserstein",
    "TooSmall",
    "clip_mmd",
    "cw_ssim",
    "cw_ssim_1d",
    "estimate_shift",
    "frechet_distance",
    "fsim",
    "image_moments",
    "inception_score",
    "kernel_distance",
    "load_dists",
    "ms_ssim",
    "mse",
    "mutual_information",
    "polarity",
    "psnr",
    "register",
    "ssim",
    "standardise",
    "support_overlap",
]
