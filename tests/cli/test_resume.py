import shlex
import shutil
import signal

import pytest
import torch
from filelock import FileLock
from omegaconf import OmegaConf
from runs import checkpoint, refusal, same_weights, scores, settings_of, tiny_arguments, train

from mammostyle import load_translator
from mammostyle.cli.main import main
from mammostyle.config.request import Request
from mammostyle.models.cyclegan import CycleGAN
from mammostyle.workflows.translator_training import TranslatorTraining

pytestmark = pytest.mark.slow


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_finished_run_is_left_as_it_is(copy, cache, capsys):
    before = contents(copy)
    train(copy, cache, "data.num_workers=2", "trainer.log_every_n_steps=1")
    assert "is finished" in capsys.readouterr().err
    assert contents(copy) == before


def test_other_settings_are_refused_by_name(copy, cache):
    before = contents(copy)
    message = refusal(*tiny_arguments(copy, cache, "seed=3", "model.lr=0.5", "trainer=ddp"))
    for line in ("seed: was 0, now 3", "model.lr: was 0.001, now 0.5", "devices: was 1, now 2"):
        assert line in message
    assert "max_steps: was 6, now 5" in refusal(*tiny_arguments(copy, cache, "trainer.max_steps=5"))
    assert contents(copy) == before


def test_data_may_move_but_not_change(copy, cache, tmp_path, capsys):
    moved = shutil.copytree(OmegaConf.load(copy / "config.yaml").data_dir, tmp_path / "moved")
    train(copy, cache, f"data_dir={moved}")
    assert "is finished" in capsys.readouterr().err
    table = moved / "vdm/breast-level_annotations.csv"
    table.write_text(table.read_text().replace("DENSITY C", "DENSITY A"))
    assert "labels have changed" in refusal(*tiny_arguments(copy, cache, f"data_dir={moved}"))
    for study in sorted(moved.glob("vdm/images/*"))[:3]:
        shutil.rmtree(study)
    assert "have changed" in refusal(*tiny_arguments(copy, cache, f"data_dir={moved}"))


def test_a_longer_schedule_carries_on_and_keeps_the_finished_run(run, copy, cache):
    train(copy, cache, "trainer.max_steps=8")
    assert checkpoint(copy)["global_step"] == 8
    assert scores(copy)["settings"]["training"]["max_steps"] == 8
    assert same_weights(copy / "finished_at_step_6", run)
    assert scores(copy / "finished_at_step_6") == scores(run)


def test_a_run_that_died_while_scoring_only_scores(run, copy, cache):
    (copy / "scores.json").unlink()
    train(copy, cache)
    assert same_weights(copy, run)
    assert scores(copy)["arms"] == scores(run)["arms"]
    assert (copy / "metrics.csv").read_text() == (run / "metrics.csv").read_text()


def test_a_finished_run_gets_its_missing_report(copy, cache):
    (copy / "report.html").unlink()
    assert (train(copy, cache) / "report.html").stat().st_size


def test_a_full_disk_leaves_the_previous_checkpoint(run, cache, tmp_path, monkeypatch):
    save = torch.save

    def fill_disk(content, path):
        if content["global_step"] == 6:
            path.write_bytes(b"half of a checkpoint")
            raise RuntimeError("unexpected pos 64 vs 0")
        save(content, path)

    monkeypatch.setattr(torch, "save", fill_disk)
    assert "disk may be full" in refusal(*tiny_arguments(tmp_path, cache))
    assert {file.name for file in (tmp_path / "checkpoints").iterdir()} == {
        "best.ckpt",
        "last.ckpt",
    }
    assert checkpoint(tmp_path)["global_step"] == 4
    assert load_translator(tmp_path / "checkpoints/last.ckpt")(torch.rand(1, 1, 32, 32)).any()
    monkeypatch.undo()
    assert same_weights(train(tmp_path, cache), run)


def test_checkpoints_are_also_saved_by_time(cache, tmp_path, monkeypatch):
    learn = CycleGAN.learn

    def crash(self, source, target):
        if self.global_step == 3:
            raise MemoryError
        return learn(self, source, target)

    monkeypatch.setattr(CycleGAN, "learn", crash)
    message = refusal(*tiny_arguments(tmp_path, cache, "trainer.checkpoint_minutes=1e-6"))
    assert "Out of memory" in message
    assert checkpoint(tmp_path)["global_step"] == 3


def test_an_epoch_is_as_many_images_on_any_number_of_ranks(cache, tmp_path):
    _, *overrides = tiny_arguments(tmp_path, cache, "trainer.max_steps=null", "model.epochs=10")
    runs = (
        settings_of("train", *overrides, "test=false", f"trainer.devices={n}") for n in (1, 2, 3)
    )
    steps = [TranslatorTraining.of(each).steps for each in runs]
    assert steps == [60, 30, 20]  # 10 epochs of 24 pairs, in batches of 4


def test_the_saved_config_keeps_epochs_as_epochs(cache, tmp_path):
    train(tmp_path, cache, "trainer.max_steps=null", "model.epochs=1", "test=false")
    assert checkpoint(tmp_path)["global_step"] == 6
    assert OmegaConf.load(tmp_path / "config.yaml").trainer.max_steps is None


@pytest.mark.parametrize(
    "name", ["config.yaml", "metrics.csv", "report.html", "checkpoints/best.ckpt"]
)
def test_a_file_of_the_users_own_is_never_overwritten(cache, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("lr: 0.1")
    assert f"already holds {name.split('/')[0]}" in refusal(*tiny_arguments(tmp_path, cache))
    assert (tmp_path / name).read_text() == "lr: 0.1"


def test_another_projects_last_checkpoint_is_not_carried_on(cache, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    torch.save({"state_dict": {}, "callbacks": {}}, tmp_path / "checkpoints/last.ckpt")
    assert "is not from `train`" in refusal(*tiny_arguments(tmp_path, cache))


def test_two_jobs_cannot_share_a_folder(cache, tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "Another job" in refusal(*tiny_arguments(tmp_path, cache))


def test_a_stopped_run_prints_the_command_that_carries_on(
    run, cache, tmp_path, monkeypatch, capsys
):
    learn = CycleGAN.learn

    def stopped(self, source, target):
        if self.global_step == 2:
            signal.raise_signal(signal.SIGTERM)
        return learn(self, source, target)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(CycleGAN, "learn", stopped)
    with pytest.raises(SystemExit):
        main([each for each in tiny_arguments("", cache) if not each.startswith("output_dir")])
    printed = shlex.split(capsys.readouterr().err.split("To carry on: ")[1].splitlines()[0])
    monkeypatch.chdir(cache)
    main(printed[printed.index("train") :])
    assert "from step 3" in capsys.readouterr().err
    (folder,) = (tmp_path / "outputs").iterdir()
    assert same_weights(folder, run)


def test_each_command_of_a_requeued_job_finds_its_own_folder(tmp_path, monkeypatch):
    def folder(*overrides):
        return Request.parse("train", overrides).lasting_folder().relative_to(tmp_path).as_posix()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    for _ in range(2):
        assert [folder("seed=0"), folder("seed=1")] == ["outputs/slurm_77", "outputs/slurm_77_2"]
    assert folder("output_dir=runs/${now:%H-%M-%S}_${seed}") == "runs/slurm_77_0"
    assert folder("output_dir=runs/a") == "runs/a"
