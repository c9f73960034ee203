"""CycleGAN (Zhu et al. 2017)."""

from mammostyle.models.cyclegan.module import CycleGAN, CycleGANSettings

__all__ = ["CycleGAN", "CycleGANSettings"]
