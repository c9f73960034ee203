"""A progressive GAN (Karras et al. 2018), which draws whole mammograms."""

from mammostyle.models.progan.module import ProGAN, ProGANSettings

__all__ = ["ProGAN", "ProGANSettings"]
