"""A site's profile: writing it, translating by it, and drawing styles among several."""

import json

import numpy as np
import pytest
import torch
from runs import refusal
from sites import save_archive

import mammostyle as ms
from mammostyle.cli.main import main
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render

SPACING_MM = 240 / 256


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return save_archive(tmp_path_factory.mktemp("archive"), people=8)


@pytest.fixture(scope="module")
def profiles(archive, cache, tmp_path_factory):
    return {
        name: ms.profile(
            source={"root": archive, "where": {"scanner": name}},
            output_dir=tmp_path_factory.mktemp(name),
            cache_dir=cache,
        ).file
        for name in SCANNERS
    }


def rendered(scanner, seed=999):
    return render(grow_anatomy(seed, long_side=256), SCANNERS[scanner], 1)


def error(image, truth):
    return float(np.sqrt(np.mean((np.asarray(image) - truth)[truth > 0] ** 2)))


def test_a_profile_is_small_versioned_and_holds_no_text(profiles):
    def leaves(value):
        if isinstance(value, dict | list):
            parts = value.values() if isinstance(value, dict) else value
            return [leaf for part in parts for leaf in leaves(part)]
        return [value]

    text = profiles["vdm"].read_text()
    content = json.loads(text, parse_constant=pytest.fail)
    assert len(text) < 100_000
    assert (content["mammostyle_profile"], content["profile"]["patients"]) == (1, 8)
    assert "Smith" not in text
    assert not any(isinstance(leaf, str) for leaf in leaves(content))


def test_fewer_than_five_patients_are_refused(archive, cache, tmp_path):
    few = "source.where.person=[Smith_0,Smith_1,Smith_2,Smith_3]"
    places = f"source.root={archive}", f"output_dir={tmp_path}", f"cache_dir={cache}"
    assert "4 patient(s)" in refusal("profile", few, *places)
    assert not list(tmp_path.glob("*.json"))


def test_translating_by_a_profile_nears_the_targets_own_image(archive, profiles, cache, tmp_path):
    places = f"source.root={archive}", f"output_dir={tmp_path}", f"cache_dir={cache}"
    main(["translate", f"checkpoint={profiles['cmmd']}", "source.where.scanner=cbis", *places])
    [file] = tmp_path.rglob("Smith_100*.png")
    written, truth = ms.read_mammogram(file).pixels, rendered("cmmd", 100)
    assert error(written, truth) < error(rendered("cbis", 100), truth) / 4
    assert (written[truth == 0] == 0).all()
    again = ms.translate_image(
        profiles["cmmd"],
        archive / "cbis/Smith_100.png",
        spacing_mm=SPACING_MM,
        source=profiles["cbis"],
    )
    np.testing.assert_allclose(again, written, atol=1e-4)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content["profile"]["values"]["tones"].pop(),
        lambda content: content["profile"]["values"]["tones"].reverse(),
        lambda content: content["profile"]["values"]["tones"].__setitem__(-1, 255),
        lambda content: content["profile"]["values"].update(log_powers=[[[None] * 5] * 7] * 14),
        lambda content: content["profile"].update(background=5),
        lambda content: content.update(spacing_mm=0),
        lambda content: content["profile"]["values"]["tones"].__setitem__(0, None),
        lambda content: content["profile"].update(peak=-1),
        lambda content: content.pop("levels"),
        lambda content: content.update(mammostyle_profile=99),
    ],
)
def test_a_damaged_or_newer_profile_is_refused_by_name(damage, profiles, tmp_path):
    damage(content := json.loads(profiles["vdm"].read_text()))
    (tmp_path / "sent.json").write_text(json.dumps(content))
    with pytest.raises(ms.UserError, match=r"sent\.json"):
        ms.load_translator(tmp_path / "sent.json")


def test_patches_need_their_site(profiles):
    patches = torch.from_numpy(rendered("vdm"))[None, None, 100:132, :32]
    with pytest.raises(ms.UserError, match="source="):
        ms.load_translator(profiles["cbis"])(patches)
    softened = ms.load_translator(profiles["cbis"], source=profiles["vdm"])(patches)
    assert softened.diff().std() < patches.diff().std() / 2


def test_draws_lie_among_the_profiles_and_a_little_beyond(profiles):
    image, ends = rendered("vdm"), [profiles["cmmd"], profiles["cbis"]]
    keys = {"spacing_mm": SPACING_MM, "source": profiles["vdm"]}
    dark, bright = (ms.translate_image(each, image, **keys).mean() for each in ends)

    def places(beyond):
        torch.manual_seed(0)
        augment = ms.RandomTranslation(ends, p=1, beyond=beyond, **keys)
        return np.array([(augment(image).mean() - dark) / (bright - dark) for _ in range(12)])

    among, wide = places(0), places(1)
    assert -0.05 < among.min() < 0.3 < 0.7 < among.max() < 1.05
    assert ((among > 0.3) & (among < 0.7)).any()
    assert wide.min() < -0.1 < 1.1 < wide.max()


def test_a_list_holds_only_profiles(profiles, tmp_path):
    (tmp_path / "model.ckpt").touch()
    for given in ([], [profiles["vdm"], tmp_path / "model.ckpt"]):
        with pytest.raises(ms.UserError, match="profiles"):
            ms.RandomTranslation(given)
