"""The residual translator, a small network that refines the physical one."""

from mammostyle.models.residual.module import Residual, ResidualSettings

__all__ = ["Residual", "ResidualSettings"]
