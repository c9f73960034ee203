import json
import signal
from collections import Counter

import pandas as pd
import pytest
from forks import fork_jobs
from omegaconf import OmegaConf
from processes import TRAIN_PY, launch, spied
from runs import TINY_SYNDIFF, checkpoint, refusal, tiny_arguments

from mammostyle.cli.main import main
from mammostyle.config.optuna_study import continue_study
from mammostyle.config.request import Request

pytestmark = pytest.mark.slow


def sweep(tmp_path, cache, *overrides):
    _, *arguments = tiny_arguments(tmp_path / "sweep (1)", cache, *overrides)
    return [*TRAIN_PY, "--multirun", *arguments]


def ranking(tmp_path):
    return pd.read_csv(tmp_path / "sweep (1)/ranking.csv", dtype={"job": str})


def test_a_stopped_two_rank_study_continues_with_each_rank_on_its_trial(cache, tmp_path, capsys):
    command = sweep(tmp_path, cache, "sweep=cyclegan", "trainer=ddp", "hydra.sweeper.n_trials=2")
    launch(command, tmp_path / "spy", 128 + signal.SIGTERM, SPY_SIGNAL="SIGTERM 2")
    (stopped,) = (tmp_path / "sweep (1)").glob("trial_*")
    assert checkpoint(stopped)["global_step"] == 3
    output = launch(command, tmp_path / "spy")

    trials = list((tmp_path / "sweep (1)").glob("trial_*"))
    assert "Carrying on from step 3" in (stopped / "job.log").read_text()
    rates = [OmegaConf.load(trial / "job.yaml").model.lr for trial in trials]
    assert len(set(rates)) == 2
    seen = Counter((each["settings"]["lr"], each["rank"]) for each in spied(tmp_path / "spy"))
    assert seen == {(rate, rank): 1 for rate in rates for rank in (0, 1)}
    assert not list(tmp_path.rglob("scores.json"))

    table = ranking(tmp_path)
    assert table.objective.is_monotonic_increasing
    best = tmp_path / "sweep (1)" / table.job[0]
    logged = pd.read_csv(best / "metrics.csv")["validation/objective"].min()
    assert table.objective[0] == pytest.approx(logged)
    assert (
        f"model.lr={OmegaConf.load(best / 'job.yaml').model.lr}"
        in output.split("Best overrides")[1]
    )
    main(["train", *command[2:]])
    assert "Job" not in capsys.readouterr().err
    assert "task: was vdm_to_cbis" in refusal("train", *command[2:], "task=cbis_to_vdm")


@pytest.mark.parametrize("model", ["residual", "syndiff"])
def test_a_models_search_space_gives_a_trial(model, cache, tmp_path, monkeypatch):
    fork_jobs(monkeypatch, tmp_path / "spy")
    main(
        [
            "train",
            *sweep(
                tmp_path, cache, f"sweep={model}", "hydra.sweeper.n_trials=1", "trainer.max_steps=1"
            )[2:],
        ]
    )
    (seen,) = spied(tmp_path / "spy")
    assert ranking(tmp_path).objective.notna().all()
    usual = Request.parse("train", ["experiment=demo", f"model={model}"]).config["model"]
    assert seen["settings"]["lr"] != usual["lr"]
    assert seen["settings"]["width"] in ((16, 32, 48) if model == "residual" else [usual["width"]])


def test_submitit_runs_a_two_rank_job_with_its_own_settings_and_scores_it(cache, tmp_path):
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=15"]
    launch(
        sweep(tmp_path, cache, *launcher, "trainer=ddp", "model=syndiff", *TINY_SYNDIFF),
        tmp_path / "spy",
    )
    seen = [(each["settings"]["cycle_weight"], each["rank"]) for each in spied(tmp_path / "spy")]
    assert sorted(seen) == [(1000, 0), (1000, 1)]
    assert (tmp_path / "sweep (1)/0/scores.json").exists()


def test_a_grid_of_models_scores_each(cache, tmp_path, monkeypatch):
    fork_jobs(monkeypatch, tmp_path / "spy")
    main(["train", *sweep(tmp_path, cache, "model=cyclegan,residual")[2:]])
    for job, model in enumerate(("cyclegan", "residual")):
        card = json.loads((tmp_path / f"sweep (1)/{job}/scores.json").read_text())
        assert card["settings"]["model"]["name"] == model


def test_a_study_outlives_trials_that_diverge_or_crash(cache, tmp_path, monkeypatch):
    fork_jobs(monkeypatch, tmp_path / "spy")
    (tmp_path / "conf/sweep").mkdir(parents=True)
    (tmp_path / "conf/sweep/ours.yaml").write_text(
        "# @package _global_\n"
        "defaults: [override /hydra/sweeper: optuna, override /hydra/sweeper/sampler: grid]\n"
        "hydra: {sweeper: {n_trials: 3, n_jobs: 1, params: {model.lr: 'choice(1e38,-1,0.001)'}}}\n"
    )
    command = sweep(tmp_path, cache, "sweep=ours", "--config-dir", str(tmp_path / "conf"))
    main(["train", *command[2:]])
    table = ranking(tmp_path).set_index("overrides")
    assert table.index[0] == "model.lr=0.001"
    assert "diverged" in table.failure["model.lr=1e+38"]
    assert "greater than 0" in table.failure["model.lr=-1"]


def test_a_grid_over_settings_leaves_the_test_people_alone(cache, tmp_path, monkeypatch):
    fork_jobs(monkeypatch, tmp_path / "spy")
    output = refusal("train", *sweep(tmp_path, cache, "model.width=0,4")[2:])
    assert "1 of 2 jobs failed" in output
    assert list(ranking(tmp_path).job) == ["1", "0"]
    assert not list(tmp_path.rglob("scores.json"))
    widened = sweep(tmp_path, cache, "model.width=0,2,4")
    assert "model.width: was 4, now 2" in refusal("train", *widened[2:])
    assert OmegaConf.load(tmp_path / "sweep (1)/1/job.yaml").model.width == 4


def test_a_study_whose_trials_all_failed_tries_again(tmp_path):
    optuna = pytest.importorskip("optuna")
    study = optuna.create_study(f"sqlite:///{tmp_path}/study.db", study_name="mammostyle")
    study.optimize(lambda _: float("inf"), n_trials=20)
    request = Request.parse("train", ["sweep=cyclegan"])
    assert "hydra.sweeper.n_trials=20" in continue_study(tmp_path, request.sweeper, request.config)


def test_a_sweep_under_a_launcher_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    assert "as one process" in refusal("train", "sweep=cyclegan", f"output_dir={tmp_path}")


def test_slips_are_caught_before_any_job(tmp_path):
    folder = f"output_dir={tmp_path}"
    assert "model=syndiff" in refusal("train", "-m", "model=cyclegan,syndif", folder)
    assert "model.lr" in refusal("train", "-m", "model.lrr=1,2", folder)
    assert "never score test" in refusal("train", "sweep=cyclegan", "test=true", folder)
