"""Imported by every Python process that a test starts, ranks and sweep jobs included."""

import sys

_TRAINS = any(word.endswith("train.py") or word == "train" for word in sys.orig_argv)
if _TRAINS and not {"--multirun", "torch.distributed.run"} & set(sys.orig_argv):
    import spy  # noqa: F401
