"""Several ranks, signals and resuming, with real processes on the CPU."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from forks import run_ranks, start_ranks
from processes import TRAIN_PY, free_port, launch, spied
from runs import TINY_SYNDIFF, TRANSLATORS, checkpoint, same_weights, scores, tiny_arguments

from mammostyle.cli.main import main

pytestmark = pytest.mark.slow

# An epoch is 24 pairs, so 6 steps on one rank and 3 on two. The pools fill in the first steps.
SHORT = ["trainer.max_steps=14", "trainer.val_check_interval=4", "metrics.batch_size=3"]
EXTRA = {
    "cyclegan": ["model.pool_size=6", "data.num_workers=1"],
    "syndiff": TINY_SYNDIFF,
    "residual": [],
}


def arguments(folder, cache, model="cyclegan", ranks=2):
    devices = ["trainer=ddp"] if ranks == 2 else []
    return tiny_arguments(folder, cache, f"model={model}", *SHORT, *EXTRA[model], *devices)[1:]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, cache):
    folders = {}

    def get(model, ranks):
        if (model, ranks) not in folders:
            folder = folders[model, ranks] = tmp_path_factory.mktemp(f"{model}{ranks}")
            given = arguments(folder / "run", cache, model, ranks)
            if (model, ranks) == ("cyclegan", 2):  # Here the command starts its second rank itself.
                launch([*TRAIN_PY, *given], folder / "spy")
            else:
                run_ranks(["train", *given], folder / "spy", ranks)
        return folders[model, ranks] / "run"

    return get


@pytest.mark.parametrize("model", TRANSLATORS)
def test_two_ranks_end_alike_and_score_as_one_does(model, undisturbed, tmp_path):
    run = undisturbed(model, 2)
    one, other = spied(run.parent / "spy")
    assert {one["rank"], other["rank"]} == {0, 1}
    torch.testing.assert_close(one["weights"], other["weights"], rtol=0, atol=0)

    folders = [f"output_dir={tmp_path / 'alone'}", f"cache_dir={tmp_path / 'cache'}"]
    main(["evaluate", f"checkpoint={run / 'checkpoints/best.ckpt'}", *folders, "workers=1"])
    shared, alone = (pd.read_csv(each / "per_image.csv") for each in (run, tmp_path / "alone"))
    assert len(shared) == 13
    # The ranks ran on one thread each, and threads change the order of sums.
    pd.testing.assert_frame_equal(shared, alone, rtol=1e-3, atol=1e-4)
    for arm, found in scores(run)["arms"].items():
        expected = scores(tmp_path / "alone")["arms"][arm]
        assert found["fd_texture"]["value"] == pytest.approx(expected["fd_texture"]["value"], 1e-4)


@pytest.mark.parametrize(
    ("model", "ranks"), [("cyclegan", 1), ("syndiff", 1), *((model, 2) for model in TRANSLATORS)]
)
def test_a_run_stopped_and_then_killed_ends_as_an_undisturbed_one(
    model, ranks, undisturbed, cache, tmp_path
):
    run, spy = tmp_path / "run", tmp_path / "spy"
    command = ["train", *arguments(run, cache, model, ranks)]
    assert "saved at step 5" in run_ranks(
        command, spy, ranks, 128 + signal.SIGTERM, SPY_SIGNAL="SIGTERM 4"
    )
    assert checkpoint(run)["global_step"] == 5
    assert "from step 5" in run_ranks(command, spy, ranks, -signal.SIGKILL, SPY_SIGNAL="SIGKILL 11")
    assert checkpoint(run)["global_step"] == 8
    run_ranks(command, spy, ranks)

    reference = undisturbed(model, ranks)
    assert same_weights(run, reference)
    assert scores(run)["arms"] == scores(reference)["arms"]
    assert (run / "metrics.csv").read_text() == (reference / "metrics.csv").read_text()


def test_torchrun_and_the_installed_command_give_the_same_run(undisturbed, cache, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--no-python"]
    command = shutil.which("mammostyle", path=Path(sys.executable).parent)
    # With neither a folder nor trainer=ddp: the ranks must agree on both.
    overrides = [each for each in arguments("", cache, ranks=1) if "output_dir" not in each]
    launch([*torchrun, command, "train", *overrides], tmp_path)
    (run,) = (tmp_path / "outputs").iterdir()
    assert same_weights(run, undisturbed("cyclegan", 2))
    assert (run / "scores.json").exists()


def test_two_slurm_nodes_build_one_store_requeue_and_carry_on(undisturbed, tmp_path):
    """SLURM is played by its environment variables, and by an scontrol that takes notes."""
    scontrol = tmp_path / "scontrol"
    scontrol.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/requeued\n')
    scontrol.chmod(0o755)
    overrides = [each for each in arguments("", tmp_path / "cache") if "output_dir" not in each]

    def srun(**variables):
        job = {"SLURM_JOB_ID": "77", "SLURM_STEP_ID": "0", "SLURM_NTASKS": "2", "SLURM_NNODES": "2"}
        job |= {"SLURM_NTASKS_PER_NODE": "1", "SLURM_LOCALID": "0", "SLURM_STEP_NUM_TASKS": "2"}
        job |= {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", **variables}
        tasks = [job | {"SLURM_PROCID": n, "SLURM_NODEID": n} for n in "01"]
        return start_ranks(["train", *overrides], tmp_path, tasks)

    first, second = srun(SPY_SIGNAL="SIGUSR1 6")
    first.finish(128 + signal.SIGUSR1)
    second.finish()
    assert (tmp_path / "requeued").read_text() == "requeue 77\n"
    assert len(list(tmp_path.glob("cache/patches/*/"))) == 6
    outputs = [task.finish() for task in srun()]
    assert "from step 7" in outputs[0]
    assert same_weights(tmp_path / "outputs/slurm_77", undisturbed("cyclegan", 2))
