"""Launches as SLURM 22.05 describes them in the environment, and machines with unusable GPUs."""

import os
import signal

import pytest
import torch

from mammostyle.errors import UserError
from mammostyle.training import launcher
from mammostyle.training.driver import warn_of_idle_gpus
from mammostyle.training.hardware import Hardware

SALLOC = {"SLURM_JOB_ID": "7", "SLURM_SUBMIT_HOST": "login", "SLURM_JOB_NAME": "interactive"}
SALLOC |= {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2"}
SALLOC |= {"SLURM_NNODES": "1", "SLURM_JOB_NUM_NODES": "1"}
BATCH = SALLOC | {"SLURMD_NODENAME": "n1", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
STEP = BATCH | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2", "SLURM_NODEID": "0"}
SHELL_ON_NODE = STEP | {"SLURM_STEP_ID": "4294967290", "SLURM_STEP_NUM_TASKS": "1"}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def arrange(variables, gpus=0, **programs):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setenv("PATH", str(tmp_path))
        for name, line in programs.items():
            (file := tmp_path / name.replace("_", "-")).write_text(f"#!/bin/sh\n{line}\n")
            file.chmod(0o755)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    warn_of_idle_gpus.cache_clear()
    return arrange


@pytest.mark.parametrize(
    ("variables", "gpus", "devices", "ranks"),
    [
        (STEP, 2, 1, 2),  # salloc names its job "interactive".
        (SHELL_ON_NODE | {"SLURM_JOB_NAME": "mine"}, 2, 1, 1),
        (BATCH, 2, "auto", 2),
        (BATCH, 1, 1, 1),  # Its tasks stand for cores.
        (STEP | {"SLURM_NNODES": "2", "SLURM_NTASKS_PER_NODE": "1"}, 1, 1, 2),
    ],
)
def test_launches_that_work(machine, variables, gpus, devices, ranks):
    machine(variables, gpus)
    assert Hardware(devices=devices, precision=32).settled().ranks == ranks


@pytest.mark.parametrize(
    ("variables", "gpus", "advice"),
    [
        (SALLOC, 0, "salloc's shell.* Put `srun` before"),
        (BATCH, 2, "2 tasks on 1 node.* put `srun` before"),
        (BATCH | {"SLURM_JOB_NUM_NODES": "2"}, 0, "on 2 node.* put `srun` before"),
        (STEP, 1, "--gpus-per-node=2, in place of any --gpus-per-task"),
        (STEP | {"SLURM_NTASKS_PER_NODE": "4"}, 0, "--nodes=1 --ntasks-per-node=2"),
    ],
)
def test_launches_that_stop_with_the_line_to_change(machine, variables, gpus, advice):
    machine(variables, gpus)
    with pytest.raises(UserError, match=advice):
        Hardware().settled()


def test_a_command_typed_into_one_task_of_several_starts_its_own_ranks(machine, monkeypatch):
    machine(STEP | {"SLURM_PTY_PORT": "1", "SLURM_TASK_PID": "1"})
    monkeypatch.setattr(os, "ctermid", lambda: os.devnull)
    assert not launcher.under_srun()
    monkeypatch.setattr(os, "ctermid", lambda: "no terminal")
    assert launcher.under_srun()


def test_an_arrays_last_task_requeues_itself_alone(machine, tmp_path):
    array = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}
    machine(BATCH | array, scontrol=f'echo "$@" > {tmp_path}/asked')
    with pytest.raises(SystemExit):
        launcher.leave(signal.SIGUSR1)
    assert (tmp_path / "asked").read_text() == "requeue 7_3\n"


@pytest.mark.parametrize(
    ("driver", "built", "advice"),
    [
        ("535.104.05", "13.0", "535.104.05.*CUDA 13.0, which needs 580 or later.*\n.*whl/cu126"),
        ("470.82.01", "12.6", "needs 525 or later. Update the driver"),
        ("580.65.06", None, "built without CUDA.*\n.*whl/cu130"),
        ("580.65.06", "13.0", "yet CUDA does not start"),
        ("No devices were found", "13.0", "finds no GPU on this machine"),
    ],
)
def test_an_unusable_gpu_is_explained(machine, monkeypatch, driver, built, advice):
    machine({}, nvidia_smi=f"echo {driver}")
    monkeypatch.setattr(torch.version, "cuda", built)
    with pytest.raises(UserError, match=advice):
        Hardware(accelerator="gpu").settled()


def test_the_cpu_never_stands_in_for_a_gpu_unasked_without_a_word(machine, monkeypatch, caplog):
    machine({}, nvidia_smi="echo 535.104.05")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    Hardware(accelerator="cpu").settled()
    assert not caplog.records
    assert Hardware().settled().accelerator == "cpu"
    (warning,) = caplog.messages
    assert "runs on the CPU" in warning
    assert "535.104.05" in warning
