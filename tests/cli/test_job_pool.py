"""A sweep's scheduling, with shell scripts in place of its jobs' training."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from mammostyle.cli.main import main
from mammostyle.config import job_pool
from mammostyle.config.job_pool import JobPool
from mammostyle.workflows.outputs import load_config
from mammostyle.workflows.pruning import Lag, find_lag

FINISH = """echo '{"objective": 0.25, "scores": {}}' > validation.json"""


@pytest.fixture
def jobs_run(monkeypatch):
    def use(script):
        def start(command, **options):
            folder = Path(command[-1]).parent
            return subprocess.Popen(["sh", "-c", script], cwd=folder, **options)

        monkeypatch.setattr(job_pool, "Popen", start)

    monkeypatch.setattr(job_pool, "_POLL_S", 0.01)
    return use


def curve(*values):
    return [(10 * number, value) for number, value in enumerate(values, 1)]


def test_a_trial_lags_if_its_best_is_worse_than_the_median_of_the_finished():
    finished = [curve(0.9, best, 0.95, 0.1, 0.1, 0.1, 0.1, 0.1) for best in (0.2, 0.4, 0.6, 0.8)]
    assert find_lag(curve(0.6, 0.7), finished) == Lag(20, 0.6, 0.5)
    assert find_lag(curve(0.5, 0.9, 0.9), finished) is None
    assert find_lag(curve(2), finished) is None, "it is still warming up"
    assert find_lag(curve(*[2] * 8), finished) is None, "it is over"
    assert find_lag(curve(2, 2), finished[:3]) is None, "too few have finished"
    assert find_lag([(5, 2), (10, 2)], finished) is None, "its schedule is another"


@pytest.mark.slow
def test_a_study_runs_a_trial_on_each_gpu_and_prunes(jobs_run, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("mammostyle.config.sweep.visible_gpus", lambda: ["4", "6"])
    # A job waits until its pair has begun. The fifth is hopeless, and would never end.
    jobs_run(f"""
        echo $CUDA_VISIBLE_DEVICES > gpu; echo 'Expected time: about 3 hours'
        n=$(ls ../*/gpu | wc -l); mkdir checkpoints
        echo step,validation/objective > metrics.csv
        [ $n = 5 ] && echo 1,0.9 >> metrics.csv && touch checkpoints/last.ckpt && exec sleep 20
        for _ in $(seq 200); do [ $(($(ls ../*/gpu | wc -l) % 2)) = 0 ] && break; sleep 0.05; done
        ls ../*/gpu | wc -l > begun; printf '1,0.5\\n2,0.25\\n' >> metrics.csv; {FINISH}
    """)
    study = ["sweep=cyclegan", "hydra.sweeper.n_trials=5", "logger=wandb"]
    main(["train", *study, f"output_dir={tmp_path}"])
    jobs = [load_config(each) for each in tmp_path.glob("*/job.yaml")]
    assert len(jobs) == 5
    for job in jobs:
        assert job["logger"]["name"].startswith("folders cyclegan ")
        assert f"model.lr={job['model']['lr']:.3g} " in f"{job['logger']['name']} "
    assert sorted(int(each.read_text()) for each in tmp_path.glob("*/begun")) == [2, 2, 4, 4]
    assert sorted(each.read_text().strip() for each in tmp_path.glob("*/gpu")) == [*"44466"]
    table = pd.read_csv(tmp_path / "ranking.csv")
    assert list(table.objective.dropna()) == [0.25] * 4
    assert "was pruned: by step 1 its best objective was 0.9" in table.failure[4]
    assert capsys.readouterr().err.count(": Expected time: about 3 hours") == 5


def test_submitits_handler_runs_once_the_job_has_saved(jobs_run, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    jobs_run(f"""
        trap 'sleep 0.1; echo "saved$SLURM_JOB_ID" > saved; exit 143' TERM
        kill -USR2 {os.getpid()}; for _ in $(seq 200); do sleep 0.05; done
    """)

    def requeue(number, frame):
        raise SystemExit((tmp_path / "saved").read_text())

    pool, former = JobPool(), signal.signal(signal.SIGUSR2, requeue)
    try:
        with pytest.raises(SystemExit, match=r"^saved\n$"), pool.working():
            pool.objective(pool.start(tmp_path, [], 0, prunable=False))
    finally:
        signal.signal(signal.SIGUSR2, former)
    assert not (tmp_path / "job.json").exists()


def test_a_failed_job_keeps_the_whole_of_its_advice(jobs_run, tmp_path):
    (tmp_path / "job.log").write_text("Error: from an earlier attempt\n")
    jobs_run("printf 'Error: Too few patches.\\nAsk for fewer.\\n'; exit 1")
    pool = JobPool()
    assert pool.objective(pool.start(tmp_path, [], 0, prunable=False)) == float("inf")
    failure = json.loads((tmp_path / "job.json").read_text())["failure"]
    assert failure == "Too few patches. Ask for fewer."
