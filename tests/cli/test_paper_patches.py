"""The patches that `experiment=paper` cuts, against the paper's steps written out."""

from dataclasses import replace

import numpy as np
import pytest
from runs import settings_of
from skimage.filters import threshold_otsu

from mammostyle import read_mammogram
from mammostyle.workflows.inputs import open_domain, open_patches

pytestmark = pytest.mark.slow

SIZE = 16


def as_published(record, segmented):
    """The image and its mask, before equalisation."""
    image = read_mammogram(record.path)
    mask = image.pixels > (threshold_otsu(image.pixels[~image.padding]) if segmented else 0)
    tissue = image.pixels[mask]
    pixels = mask * (image.pixels - tissue.min()) / np.ptp(tissue)
    return [
        np.pad(each[:, ::-1] if record.side == "R" else each, (0, SIZE)) for each in (pixels, mask)
    ]


@pytest.mark.parametrize("task", ["vdm_to_cbis", "cmmd_to_vdm"])
def test_patches_are_segmented_by_otsu_and_flipped_by_laterality(task, cache, tmp_path):
    phantoms = ["phantoms.people=8", "phantoms.long_side=256", "data_dir='${phantoms.dir}'"]
    small = [f"data.patch_size={SIZE}", "data.stride=14", "data.patches.test=60", "workers=1"]
    folders = [f"cache_dir={cache}", f"output_dir={tmp_path}"]
    overrides = ["experiment=paper", f"task={task}", *phantoms, *small, *folders]
    overrides.append("data.equalise=false")
    config = settings_of("train", *overrides)
    domains = {}
    for side in ("source", "target"):
        # As in real archives, some images face against their laterality, which must still decide.
        records = open_domain(config, side).records
        domains[side] = {"test": [replace(x, side="LR"[i % 2]) for i, x in enumerate(records)]}

    drawn = open_patches(config, domains, ["test"])["test"]

    for side, patches in zip(domains, drawn, strict=True):
        assert {record.side for record in patches.records} == {"L", "R"}
        for index, (row, column) in enumerate(patches.origins):
            pixels, mask = as_published(
                patches.records[index], config.domain(side).layout != "cmmd"
            )
            window = np.s_[row : row + SIZE, column : column + SIZE]
            assert mask[window].mean() >= 0.99
            np.testing.assert_allclose(patches.read([index])[0, 0], pixels[window], atol=1e-4)
