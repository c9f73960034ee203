"""Scores of content (per image) and of style (per set), as functions and as torchmetrics.

Images are floats [B, 1, H, W] in [0, 1], and features are [N, D].
"""

# These imports must stay eager: they put each function in place of the module of the same name.
from mammostyle.metrics.checked import TooSmall
from mammostyle.metrics.clip_mmd import CLIPMMD, clip_mmd
from mammostyle.metrics.cw_ssim import CWSSIM, cw_ssim
from mammostyle.metrics.cw_ssim_1d import CWSSIM1D, cw_ssim_1d
from mammostyle.metrics.dists import DISTS, DISTSNetwork, load_dists
from mammostyle.metrics.features import standardise
from mammostyle.metrics.fid import FID, FrechetDistance, frechet_distance
from mammostyle.metrics.fsim import FSIM, fsim
from mammostyle.metrics.inception_score import InceptionEstimate, InceptionScore, inception_score
from mammostyle.metrics.kid import KID, KernelDistance, KernelEstimate, kernel_distance
from mammostyle.metrics.moments import (
    MomentInformation,
    image_moments,
    mutual_information,
    support_overlap,
)
from mammostyle.metrics.ms_ssim import MSSSIMDiversity, ms_ssim
from mammostyle.metrics.mse import MSE, mse
from mammostyle.metrics.psnr import PSNR, psnr
from mammostyle.metrics.registration import Registration, register
from mammostyle.metrics.shift import Polarity, Shift, estimate_shift, polarity
from mammostyle.metrics.sliced_wasserstein import SlicedWasserstein
from mammostyle.metrics.ssim import SSIM, ssim
from mammostyle.registry import register_metric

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

for _score in (cw_ssim, cw_ssim_1d, fsim, ms_ssim, mse, polarity, psnr, ssim):
    register_metric(_score.__name__, _score)
