"""The residual translator, which changes only tone, sharpness and grain."""

from mammostyle.models.residual.module import Residual, ResidualSettings

__all__ = ["Residual", "ResidualSettings"]
