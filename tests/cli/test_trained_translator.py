"""Every verb gives the same translation: in the target's range, at its scale, and sound."""

import numpy as np
import pandas as pd
import pytest
import torch
from runs import checkpoint, refusal, scores, tiny_arguments, train
from sites import AIR, DENSE, LONG_SIDE, save_sites
from skimage.metrics import structural_similarity

from mammostyle import UserError, load_translator, read_mammogram
from mammostyle.cli.main import main
from mammostyle.imaging.prepare import locate
from mammostyle.inference import RandomTranslation
from mammostyle.models.residual.module import ResidualTranslator

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return save_sites(tmp_path_factory.mktemp("sites"))


def whole(sites, *overrides):
    roots = [f"source.root={sites / 'A'}", f"target.root={sites / 'B'}"]
    layouts = ["domain@source=folder", "domain@target=folder"]
    return [*layouts, *roots, "data=whole", "data.long_side=128", *overrides]


@pytest.fixture(scope="module")
def best(sites, cache, tmp_path_factory):
    run = train(tmp_path_factory.mktemp("run"), cache, *whole(sites, "model=residual"))
    return run / "checkpoints/best.ckpt"


def translate(path, source, output, *overrides):
    return [
        "translate",
        f"checkpoint={path}",
        f"source.root={source}",
        f"output_dir={output}",
        *overrides,
    ]


def pixels(path):
    return read_mammogram(path).pixels


def densest_tissue(path, sites, output):
    """`[2, 8]`: its grey level in each of A's images, before and after they are translated."""
    main(translate(path, sites / "A", output))
    levels = []
    for seed in range(8):
        source, result = pixels(sites / f"A/{seed}.png"), pixels(output / f"{seed}.png")
        assert source.max() < 0.07
        assert np.median(result[source == 0]) == pytest.approx(AIR, abs=1e-4)
        levels.append([np.percentile(each[source > 0], 99.5) for each in (source, result)])
    return np.transpose(levels)


def test_twelve_bits_come_out_with_the_targets_brightness_and_background(best, sites, tmp_path):
    before, after = densest_tissue(best, sites, tmp_path)
    assert after.mean() == pytest.approx(DENSE, abs=0.02)
    # One curve serves the whole site, so a dense breast stays brighter than a fatty one.
    assert np.corrcoef(before, after)[0, 1] > 0.99
    assert "Omit target" in refusal(*translate(best, sites / "A", tmp_path, "target.root=B"))


def test_a_network_alone_gives_every_image_the_targets_brightness(sites, cache, tmp_path):
    keys = whole(sites, "model=residual", "model.physical=false", "test=false")
    path = train(tmp_path / "run", cache, *keys) / "checkpoints/best.ckpt"
    assert densest_tissue(path, sites, tmp_path / "T")[1] == pytest.approx(DENSE, abs=0.07)


def test_what_is_scored_is_what_is_written(sites, cache, tmp_path):
    """CycleGAN normalises over its input, so a patch alone would come out quite differently."""
    run = train(tmp_path / "run", cache, *whole(sites, "data.long_side=null"))
    path = run / "checkpoints/best.ckpt"
    main(translate(path, sites / "A", tmp_path / "T", "force=true"))
    trained = load_translator(path)
    for row in pd.read_csv(run / "per_image.csv").itertuples():
        image = locate(sites / "A" / row.file, trained.preprocessing)
        written = trained.target_range.normalise(pixels(tmp_path / "T" / row.file))
        window = np.s_[row.row : row.row + 32, row.column : row.column + 32]
        source = image.whole.pixels[window]
        patch = (image.geometry.apply(written) * image.mask)[window].clip(0, 1)
        assert row.mse == pytest.approx(np.square(patch - source).mean(), rel=1e-3)
        assert row.ssim == pytest.approx(
            structural_similarity(source, patch, data_range=1), abs=0.02
        )


FAULTS = {"inverts the intensities": lambda x: -x, "shifts tissue by 2.0": lambda x: x.roll(2, 3)}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_validation_found_is_refused(sites, cache, tmp_path, monkeypatch, fault):
    with monkeypatch.context() as patch:
        patch.setattr(ResidualTranslator, "translate", lambda _, x, *rest: FAULTS[fault](x))
        run = train(tmp_path / "run", cache, *whole(sites, "model=residual", "test=false"))
    main(
        [
            "export",
            f"checkpoint={run}/checkpoints/best.ckpt",
            "what=translator",
            f"output_dir={run}",
        ]
    )
    for path in (
        run / "checkpoints/best.ckpt",
        run / "checkpoints/last.ckpt",
        run / "translator.pt",
    ):
        assert fault in refusal(*translate(path, sites / "A", tmp_path / "T"))
        with pytest.raises(UserError, match=fault):
            RandomTranslation(path)
    assert not (tmp_path / "T").exists()
    main(translate(path, sites / "A", tmp_path / "T", "force=true"))
    assert (tmp_path / "T/labels.csv").exists()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_on_the_images_at_hand_is_refused(best, sites, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(ResidualTranslator, "translate", lambda _, x, *rest: FAULTS[fault](x))
    assert fault in refusal(*translate(best, sites / "A", tmp_path))


def test_a_sound_checkpoint_outranks_a_shifted_one(sites, cache, tmp_path, monkeypatch):
    steps = []

    def shifted_but_nearer_later(_, images, *rest):
        return (0.5 * images).roll(1, 3) if len(steps) > 4 else 0.05 * images

    monkeypatch.setattr(ResidualTranslator, "translate", shifted_but_nearer_later)
    monkeypatch.setattr(
        "mammostyle.models.residual.module.update_average", lambda *_: steps.append(1)
    )
    run = train(
        tmp_path, cache, *whole(sites, "model=residual", "selection.min_ssim=-1", "test=false")
    )
    log = pd.read_csv(run / "metrics.csv").groupby("step").first()
    assert log["validation/translated/fd_texture"].idxmin() == 6
    best = checkpoint(run, "best")
    assert (best["global_step"], best["faults"]) == (4, {"forward": []})


@pytest.mark.parametrize("load", [str, load_translator])
def test_random_translation_of_a_mammogram_is_the_written_one(best, sites, tmp_path, load):
    main(translate(best, sites / "A", tmp_path))
    for seed in (0, 1):
        source = torch.from_numpy(pixels(sites / f"A/{seed}.png"))[None]
        result = RandomTranslation(load(best), p=1)(source)
        # They differ by their grain.
        assert np.abs(result[0].numpy() - pixels(tmp_path / f"{seed}.png")).max() < 0.02


def test_random_translation_refuses_what_its_model_cannot_take(run, best, sites):
    source = torch.from_numpy(pixels(sites / "B/8.png"))[None]
    equalising = run / "checkpoints/best.ckpt"
    with pytest.raises(UserError, match="data=whole"):
        RandomTranslation(equalising)
    with pytest.raises(UserError, match="data=whole"):
        RandomTranslation(load_translator(equalising), p=0)(source)
    with pytest.raises(UserError, match=r"smaller than data\.long_side=128"):
        RandomTranslation(best, p=1)(source[:, ::2, ::2])


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        ([], "source.spacing_mm=MM target.spacing_mm=MM"),
        (["source.spacing_mm=1"], "with target.spacing_mm=MM"),
        (["source.spacing_mm=1"], f"data.long_side={LONG_SIDE} scales"),
        (["data.long_side=2560"], f"train with data.long_side={LONG_SIDE}"),
    ],
)
def test_a_run_stops_rather_than_guess_a_scale(sites, cache, tmp_path, overrides, advice):
    arguments = whole(sites, "data.spacing_mm=0.1", "data.long_side=null", *overrides)
    assert advice in refusal(*tiny_arguments(tmp_path / "run", cache, *arguments))
    assert not (tmp_path / "run").exists()


def test_one_rule_scales_both_domains_and_the_run_carries_on(sites, cache, tmp_path, capsys):
    arguments = whole(sites, "model=residual", "data.spacing_mm=0.5", "source.spacing_mm=1")
    settings = scores(train(tmp_path, cache, *arguments))["settings"]
    assert settings["source"]["preprocessing"]["spacing_mm"] is None
    assert load_translator(tmp_path / "checkpoints/best.ckpt").preprocessing.spacing_mm is None
    train(tmp_path, cache, *arguments)
    assert "is finished" in capsys.readouterr().err


def test_inspect_shows_images_of_unknown_scale_and_says_what_to_give(sites, tmp_path, capsys):
    folders = [f"output_dir={tmp_path / 'out'}", f"cache_dir={tmp_path / 'cache'}"]
    main(["inspect", f"source.root={sites / 'A'}", "workers=1", *folders])
    printed = capsys.readouterr().out
    assert "8 images used" in printed
    assert "source.spacing_mm=MM" in printed
