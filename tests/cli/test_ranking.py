"""Sweeps through the real command line, with each job's training replaced by a set objective."""

import json
import math
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf
from runs import refusal
from scipy.stats import ttest_ind

from mammostyle.cli.main import main
from mammostyle.config.request import Request
from mammostyle.report.comparison.ranking import Ranking, Setting, p_value
from mammostyle.settings import assign
from mammostyle.workflows.ranking import Job, rank_jobs, summarise

pytestmark = pytest.mark.slow

SCORES = {"validation/translated/ssim": 0.9}


@pytest.fixture
def sweep(tmp_path, monkeypatch, capsys):
    def run(objective, *overrides):
        def train(command, **_):
            file = Path(command[-1])
            outcome = {"objective": objective(OmegaConf.load(file)), "scores": SCORES}
            file.with_name("validation.json").write_text(json.dumps(outcome))
            return Mock(poll=lambda: 0)

        with monkeypatch.context() as patch:
            patch.setattr("mammostyle.config.job_pool.Popen", train)
            patch.setattr("mammostyle.config.job_pool._POLL_S", 0)
            main(["train", "-m", "experiment=demo", f"output_dir={tmp_path / 'sweep'}", *overrides])
        return capsys.readouterr().out, pd.read_csv(tmp_path / "sweep/ranking.csv")

    return run


@pytest.fixture(scope="module")
def config():
    return Request.parse("train", ["experiment=demo"]).config


@pytest.fixture
def add(config, tmp_path):
    """Save a job that differs from the demo in some keys."""

    def job(name, objective, changes):
        own = json.loads(json.dumps(config))
        for key, value in changes.items():
            assign(own, key, value)
        overrides = [f"{key}={value}" for key, value in changes.items()]
        failure = "diverged" if objective is None else ""
        Job(name, overrides, objective, SCORES, failure).save(tmp_path)
        OmegaConf.save(own, tmp_path / name / "job.yaml")

    return job


def rankings(root):
    return rank_jobs(Job.load_all(root), root)


def setting(*objectives):
    return Setting(str(objectives), [], ["0"], objectives)


def test_a_lucky_seed_does_not_crown_its_rate(sweep, tmp_path, capsys):
    found = {(0.004, 0): 0.0813, (0.004, 1): 0.169, (0.006, 0): 0.0817, (0.006, 1): 0.1}
    output, table = sweep(
        lambda job: found[job.model.lr, job.seed], "model.lr=0.004,0.006", "seed=0,1"
    )
    assert list(table.overrides) == ["model.lr=0.006", "model.lr=0.004"]
    assert list(table.job) == ["2 3", "0 1"]
    assert list(table.objective) == pytest.approx([0.09085, 0.12515])
    assert list(table.sd) == pytest.approx([0.0183 / math.sqrt(2), 0.0877 / math.sqrt(2)])
    assert "The best, model.lr=0.006, cannot be told from model.lr=0.004 (p = 0.58)" in output
    assert "Best overrides: experiment=demo model.lr=0.006\n" in output

    main(["compare", f"runs={tmp_path / 'sweep'}", f"output_dir={tmp_path / 'tables'}"])
    assert "cannot be told from" in (printed := capsys.readouterr().out)
    assert "### On validation patients (phantoms)" in printed
    assert pd.read_csv(tmp_path / "tables/validation.csv").equals(table)
    assert pd.read_csv(tmp_path / "tables/comparison.csv").empty


def test_a_studys_trial_is_the_mean_of_its_seeds(sweep, tmp_path):
    optuna = pytest.importorskip("optuna")
    study = ["sweep=residual", "hydra.sweeper.n_trials=2"]
    output, table = sweep(lambda job: job.model.lr + job.seed / 10, *study, "seed=0,1")
    trials = optuna.load_study("mammostyle", f"sqlite:///{tmp_path}/sweep/study.db").trials
    expected = [trial.params["model.lr"] + 0.05 for trial in trials]
    assert [trial.value for trial in trials] == pytest.approx(expected)
    assert list(table.objective) == pytest.approx(sorted(expected))
    assert list(table.seeds) == [2, 2]
    assert "Best overrides: model=residual " in output


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("data.patch_size=32,64", "cannot search over data.patch_size"),
        ("+hydra.sweeper.params={seed:'choice(0,1)'}", "search for a lucky one"),
        ("seed=interval(0,9)", "names no seeds"),
    ],
)
def test_a_study_searches_neither_tasks_nor_seeds(override, advice, tmp_path):
    assert advice in refusal("train", "sweep=cyclegan", override, f"output_dir={tmp_path}")


def test_what_changes_the_objectives_scale_is_another_task(add, tmp_path):
    tasks = {
        "source.root": "/elsewhere",
        "target.where.view": "CC",
        "split_seed": 1,
        "data.patch_size": 64,
        "selection.encoder": "glcm",
        "metrics.ssim_window": "gaussian",
        "model.name": "progan",
    }
    settings = {"model.name": "syndiff", "data.batch_size": 2, "trainer.max_steps": 5, "seed": 0}
    for number, (key, value) in enumerate([*tasks.items(), *settings.items()]):
        add(str(number), 0.1, {key: value})
    *others, ours = rankings(tmp_path)
    assert [each.task for each in others] == [f"{key}={value}" for key, value in tasks.items()]
    assert len(ours.ranked) == len(settings)


@pytest.mark.parametrize("second", [[None], [math.inf], []])
def test_a_failed_or_missing_seed_does_not_flatter(add, tmp_path, second):
    for rate, objectives in ((1, [0.1, *second]), (2, [0.3, 0.4])):
        for seed, objective in enumerate(objectives):
            add(f"{rate}{seed}", objective, {"model.lr": rate, "seed": seed})
    (ranking,) = rankings(tmp_path)
    assert [each.label for each in ranking.ranked] == ["model.lr=2"]
    assert [record["objective"] for record in ranking.records()] == [0.35, None]
    assert ranking.notes()[1].startswith("model.lr=1 is not ranked")


def test_sweeps_are_pooled_and_a_seed_counts_once(add, tmp_path):
    for name, rate, seed in [("a/0", 1, 0), ("a/1", 1, 1), ("b/0", 1, 1), ("c/0", 2, 0)]:
        add(name, rate + seed, {"model.lr": rate, "seed": seed})
    (ranking,) = rankings(tmp_path)
    assert [each.objectives for each in ranking.ranked] == [[1, 2], [2]]
    assert "cannot be known" in ranking.verdict()


def test_jobs_without_their_configuration_are_ranked_by_their_overrides(tmp_path):
    jobs = [
        Job(str(number), [f"task={task}", f"model.lr={rate}"], objective)
        for number, (task, rate, objective) in enumerate(
            [("a", 1, 0.1), ("a", 2, 0.2), ("b", 1, 0.4), ("b", 2, 0.3)]
        )
    ]
    output = str(summarise(jobs, tmp_path))
    assert "Best overrides: task=a model.lr=1\n" in output
    assert "Best overrides: task=b model.lr=2\n" in output
    assert output.count("With one seed, whether the best is better than the next cannot be") == 2


def test_the_test_is_welchs():
    x, y = (0.1, 0.14, 0.11), (0.2, 0.35, 0.28, 0.15)
    expected = ttest_ind(x, y, equal_var=False).pvalue
    assert p_value(setting(*x), setting(*y)) == pytest.approx(expected, rel=1e-12)
    assert p_value(setting(1, 1), setting(1, 1)) == 1
    assert p_value(setting(1, 1), setting(2, 2)) == 0


def test_the_best_must_differ_from_every_other_setting():
    clear = [setting(0.10, 0.11, 0.12), setting(0.20, 0.21, 0.22)]
    assert "is ahead of every other" in Ranking("", clear).verdict()
    assert "cannot be told from (0.0," in Ranking("", [*clear, setting(0.0, 0.1, 0.8)]).verdict()


def test_equal_settings_seldom_get_a_winner():
    sweeps = np.random.default_rng(0).normal(size=(400, 4, 3)).tolist()
    verdicts = [Ranking("", [setting(*seeds) for seeds in each]).verdict() for each in sweeps]
    assert np.mean(["is ahead" in verdict for verdict in verdicts]) <= 0.05
