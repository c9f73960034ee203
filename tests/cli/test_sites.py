"""`mammostyle sites`"""

import numpy as np
import pytest
from breasts import save_png
from PIL import Image
from runs import refusal
from scipy import ndimage
from unpaired import population

import mammostyle as ms
from mammostyle.cli.main import main

NAMES = {"a": "Zürich $1 [b]", "b": "../dense", "c": "=dim", "d": "soft", "e": "tiny"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """One scanner with fatty and with dense breasts, a dimmer one, a softer one, and two images."""
    root, rows = tmp_path_factory.mktemp("archive"), ["file,person,Hospital"]
    fatty, dense = (population(each, 10, "cmmd", long_side=512) for each in ("AB", "CD"))
    soft = [ndimage.gaussian_filter(each, 1) * (each > 0) for each in dense]
    groups = fatty, dense, [each / 2 for each in fatty], soft, [each**2 for each in fatty[:2]]
    for (folder, name), images in zip(NAMES.items(), groups, strict=True):
        for number, pixels in enumerate(images):
            save_png(root / folder / f"{number}.png", np.rint(65535 * pixels).astype(np.uint16))
            rows.append(f"{folder}/{number}.png,{folder}x{number},{name}")
    (root / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
    return root


@pytest.fixture(scope="module")
def found(archive, cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    return ms.sites(source=archive, by="hospital", output_dir=folder, cache_dir=cache)


def test_scanners_are_worth_translating_and_populations_are_not(found):
    pairs = found.pairs.set_index(["first", "second"])
    assert pairs.loc[NAMES["b"], NAMES["a"]].translate == "no"
    dim = pairs.loc[NAMES["c"], NAMES["a"]]
    assert (dim.translate, dim.differing) == ("yes", "brightness")
    assert (dim.brightness, dim.contrast) == pytest.approx((2, 1), rel=0.03)
    soft = pairs.loc[NAMES["b"], "soft"]
    assert soft.translate == "yes"
    assert soft.sharpness < 0.5
    assert pairs.distance.is_monotonic_decreasing
    assert pairs.grain.isna().all()  # The pixels are too coarse.


def test_it_writes_a_picture_and_profiles_and_names_what_it_left_out(found):
    assert "tiny (2)" in str(found)
    assert Image.open(found.picture).width > 800
    profiles = sorted(found.folder.glob("profile_*.json"))
    assert [ms.load_translator(each).target.patients for each in profiles] == [10] * 4


def test_the_command_groups_by_folder(archive, cache, tmp_path, capsys):
    places = f"source.root={archive}", f"output_dir={tmp_path}", f"cache_dir={cache}"
    main(["sites", *places, "by=folder", "source.where.hospital=[soft,'../dense']"])
    printed = capsys.readouterr().out
    assert "b → d" in printed
    assert "worth it for 1 of 1" in printed


@pytest.mark.parametrize(("by", "advice"), [("ward", "hospital"), ("scanner", "not stated (42)")])
def test_a_column_that_gives_no_groups_is_refused(by, advice, archive, cache, tmp_path):
    places = f"source.root={archive}", f"output_dir={tmp_path}", f"cache_dir={cache}"
    assert advice in refusal("sites", *places, f"by={by}")
