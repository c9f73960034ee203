"""Putting a Translator to use: on whole images, on datasets and in a training loop."""

from mammostyle.inference.transform import RandomTranslation

__all__ = ["RandomTranslation"]
