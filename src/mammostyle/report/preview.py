"""The page that `translate` leaves: a few images before and after, as their files hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.views import VIEWS, Framing, View, arranged
from mammostyle.imaging.read import read_mammogram
from mammostyle.inference.journal import Written
from mammostyle.inference.regions import read_source
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.report.galleries import galleries
from mammostyle.report.rendering import write_page


def write_preview(
    written: Mapping[Record, Sequence[Written]],
    trained: TrainedTranslator,
    folder: Path,
    path: Path,
    *,
    phantom: bool,
) -> None:
    """Show the first few patients' images, which lie in `folder`, beside their sources."""
    firsts: dict[str, Record] = {}
    for record in written:
        firsts.setdefault(identity(record), record)
    others = [record for record in written if firsts[identity(record)] is not record]
    shown = [*firsts.values(), *others][:VIEWS]
    patches = trained.patch_settings if trained.patch_settings.equalise else None
    framing, views = Framing.of(shown[0], Examiner(patches, by_spacing=True)), []
    for record in shown:
        region, file = read_source(record, trained).regions[0], written[record][0].file
        # The dataset has lost its labels and burnt-in names, and its preview must not return them.
        layers = np.stack([region.pixels * region.tissue, read_mammogram(folder / file).pixels])
        view = View(
            replace(record, file=file), torch.from_numpy(layers), torch.tensor(region.tissue)
        )
        views.append(framing.pictures(view))
    parts = {
        "galleries": galleries(arranged(views, stretch=not patches)),
        "count": len(written),
        "is_patches": bool(patches),
        "is_phantom": phantom,
    }
    write_page("preview.html", parts, path)
