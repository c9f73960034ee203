"""The physical translator: the change from one site's profile to another's, in closed form."""

from mammostyle.models.physical.module import Physical
from mammostyle.models.physical.profile import Profile
from mammostyle.models.physical.translator import PhysicalTranslator

__all__ = ["Physical", "PhysicalTranslator", "Profile"]
