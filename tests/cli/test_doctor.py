import errno
import fcntl
import shutil
from types import SimpleNamespace

import pytest
import torch
from forks import run_ranks
from runs import refusal, tiny_arguments

from mammostyle.cli.main import main
from mammostyle.errors import UserError
from mammostyle.workflows import doctor
from mammostyle.workflows.storage import check_locks, check_room

pytestmark = pytest.mark.slow


def arguments(folder, cache, *overrides):
    return ["doctor", *tiny_arguments(folder, cache, *overrides)[1:]]


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("mammostyle.training.forecast._ENOUGH_S", 0)


def test_it_foresees_the_runs_steps_and_files_and_writes_none(
    run, cache, tmp_path, capsys, monkeypatch
):
    needs = {}
    monkeypatch.setattr(doctor, "check_room", needs.update)
    epochs = ["trainer.max_steps=null", "model.epochs=1000", "data.batch_size=5"]
    main(arguments(tmp_path / "run", cache, *epochs))
    printed = capsys.readouterr().out
    assert "for 4,800 steps" in printed  # 1,000 epochs of 24 pairs.
    assert "Steps      3 taken" in printed
    assert not list(tmp_path.iterdir())
    best, last = ((run / f"checkpoints/{name}.ckpt").stat().st_size for name in ("best", "last"))
    assert needs["output_dir"][1] == pytest.approx(best + 2 * last, rel=0.35)


def test_it_checks_a_run_that_is_to_carry_on(run, capsys):
    again = ["doctor", "--from", str(run / "config.yaml")]
    main(again)
    assert "carries on from step 6" in capsys.readouterr().out
    assert "seed: was 0, now 1" in refusal(*again, "seed=1")


def test_a_progressive_gan_is_tried_at_full_size(cache, tmp_path, capsys, monkeypatch):
    shapes = set()
    monkeypatch.setattr(
        "mammostyle.training.seeding.StepSeeding.on_train_batch_start",
        lambda _, trainer, model, batch, index: shapes.add(
            batch[0].shape[2:] == model.settings.frame.shape()
        ),
    )
    main(arguments(tmp_path, cache, "model=progan"))
    assert shapes == {True}
    assert "Time       at most" in capsys.readouterr().out


def test_one_message_gives_every_fault(cache, tmp_path):
    (tmp_path / "notes.txt").touch()
    slips = ["encoders=[inception]", "encoder.inception.weights=a.pth", f"data_dir={tmp_path}/no"]
    message = refusal(
        *arguments(tmp_path, cache, *slips, "trainer.devices=99", "trainer.accelerator=gpu")
    )
    assert "5 things need mending" in message
    for part in ("torch finds", "notes.txt", "source.root", "target.root", "a.pth"):
        assert part in message


def test_a_fast_path_that_fails_is_a_fault(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda call, **_: lambda *inputs: -call(*inputs))
    assert "off the eager one" in refusal(*arguments(tmp_path, cache, "trainer.compile=true"))


def test_two_ranks_try_their_link(cache, tmp_path):
    assert "2 ranks sum rightly by gloo" in run_ranks(
        arguments(tmp_path / "run", cache), tmp_path, 2
    )


@pytest.mark.parametrize("number", [None, errno.ENOSYS, errno.ENOLCK])
def test_locks_that_are_ignored_or_refused_are_found(number, tmp_path, monkeypatch):
    def flock(*_):
        if number:
            raise OSError(number, "No locks")

    check_locks("cache_dir", tmp_path / "new")
    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(UserError, match=r"cache_dir=.*locks"):
        check_locks("cache_dir", tmp_path / "new")


def test_folders_on_one_disk_share_its_room(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=3e9))
    needs = {"a": (tmp_path / "a", 2 * 10**9), "b": (tmp_path / "b", 2 * 10**9)}
    assert check_room({"a": needs["a"]}) == "about 2 GB for a, of 3.0 GB free"
    with pytest.raises(UserError, match="4 GB for a and b"):
        check_room(needs)
