"""Finding results below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path


def folders_holding(file: str, root: Path) -> Iterator[Path]:
    """Each folder at or below `root` that has a file of this name, once and in order."""
    # Links are followed, since they are how one gathers runs from several places.
    seen = set()
    for name, folders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders.sort()
        if file in files:
            yield folder
