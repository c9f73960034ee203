"""SynDiff (Özbey et al. 2023), an adversarial diffusion model."""

from mammostyle.models.syndiff.module import SynDiff, SynDiffSettings

__all__ = ["SynDiff", "SynDiffSettings"]
