"""Make one scanner's mammograms look like another's, and see whether to trust the result."""

import lazy_loader

# Importing torch takes seconds, which neither `--help` nor reading an image should pay. The names
# are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
