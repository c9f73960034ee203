import shutil
from pathlib import Path

import pandas as pd
import pytest
from omegaconf import OmegaConf
from runs import refusal, scores

from mammostyle.cli.main import main

pytestmark = pytest.mark.slow


def evaluate(run, output_dir, *overrides):
    best = run / "checkpoints/best.ckpt"
    main(["evaluate", f"checkpoint={best}", f"output_dir={output_dir}", "workers=1", *overrides])
    return scores(output_dir)


def people(folder):
    return set(pd.read_csv(folder / "per_image.csv").person)


def test_a_checkpoint_alone_gives_its_runs_scores_from_any_folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert evaluate(run, tmp_path / "out")["arms"] == scores(run)["arms"]


def test_the_data_and_the_cache_may_move(run, tmp_path):
    moved = shutil.copytree(Path(OmegaConf.load(run / "config.yaml").data_dir), tmp_path / "moved")
    card = evaluate(run, tmp_path / "out", f"data_dir={moved}", f"cache_dir={tmp_path / 'cache'}")
    assert OmegaConf.load(tmp_path / "out/config.yaml").source.root == str(moved / "vdm")
    assert card["arms"] == scores(run)["arms"]


def test_another_split_seed_cannot_bring_in_training_people(run, tmp_path):
    evaluate(run, tmp_path, "split_seed=5")
    assert people(tmp_path) == people(run)


def test_validation_people_are_others_and_score_as_they_did_in_training(run, tmp_path):
    card = evaluate(run, tmp_path, "split=validation")
    assert people(tmp_path).isdisjoint(people(run))
    log = pd.read_csv(run / "metrics.csv").dropna(subset="validation/objective").set_index("step")
    logged = log["validation/translated/fd_texture"][card["settings"]["step"]]
    assert card["arms"]["translated"]["fd_texture"]["value"] == pytest.approx(logged, rel=1e-4)


def test_backward_translates_the_targets_test_people(run, tmp_path):
    card = evaluate(run, tmp_path, "direction=backward")
    assert card["settings"]["source"]["layout"] == "cbis"
    assert all(person.startswith("P_") for person in people(tmp_path))


def test_a_named_key_outranks_the_runs(run, tmp_path):
    card = evaluate(run, tmp_path, "data.patches.test=10", "source.where.view=CC")
    assert card["settings"]["source"]["patches"] == 10
    assert OmegaConf.load(tmp_path / "config.yaml").source.where == {"view": "CC"}


def test_swapped_domains_are_refused(run, tmp_path):
    best = f"checkpoint={run}/checkpoints/best.ckpt"
    message = refusal("evaluate", best, "task=cbis_to_vdm", f"output_dir={tmp_path}")
    assert "add direction=backward" in message


def test_other_preprocessing_than_the_runs_gets_a_warning(run, tmp_path, capsys):
    evaluate(run, tmp_path, "data.equalise=false")
    assert "other preprocessing: data.equalise=True" in capsys.readouterr().err
    assert "other preprocessing" in (tmp_path / "report.html").read_text()


def test_an_exported_translator_knows_its_direction(run, tmp_path):
    best = f"checkpoint={run}/checkpoints/best.ckpt"
    main(["export", best, "what=translator", f"output_dir={tmp_path}"])
    exported = [f"checkpoint={tmp_path}/translator.pt", f"output_dir={tmp_path}/out"]
    assert "add direction=backward" in refusal("evaluate", *exported, "task=cbis_to_vdm")


def test_stretching_applies_to_the_baseline_too(run, tmp_path):
    plain = evaluate(run, tmp_path / "a", "data.equalise=false")["arms"]["untranslated"]
    stretched = evaluate(
        run, tmp_path / "b", "data.equalise=false", "metrics.normalise_outputs=true"
    )
    assert plain["mse"]["value"] == 0 < stretched["arms"]["untranslated"]["mse"]["value"]


def test_missing_checkpoints_and_used_folders_are_refused(run):
    assert "checkpoint=" in refusal("evaluate")
    assert "does not exist" in refusal("evaluate", f"checkpoint={run / 'none.ckpt'}")
    best = run / "checkpoints/best.ckpt"
    assert "would change nothing" in refusal("evaluate", f"checkpoint={best}", "model.width=3")
    assert "never overwritten" in refusal("evaluate", f"checkpoint={best}", f"output_dir={run}")
