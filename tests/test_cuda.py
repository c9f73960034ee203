"""Every model on a GPU, where there is one."""

from dataclasses import replace
from statistics import median

import pytest
import torch
from fast import NARROW, STEPS, SaveAt, fit, narrow
from runs import TRANSLATORS, checkpoint, scores, train
from shadow import Shadow

from mammostyle import load_translator, read_mammogram
from mammostyle.cli.main import main
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.imaging.write import write_png
from mammostyle.training.hardware import Hardware

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("model", TRANSLATORS)
def test_a_gpu_run_translates_and_scores_as_on_the_cpu(model, cache, tmp_path):
    run = train(tmp_path / "run", cache, f"model={model}", "trainer.accelerator=gpu")
    best = run / "checkpoints/best.ckpt"
    images = torch.rand(3, 1, 64, 64)
    on_cpu, on_gpu = (load_translator(best, device=device) for device in ("cpu", "cuda"))
    # Convolutions on a GPU use TF32, which keeps 10 bits.
    torch.testing.assert_close(on_gpu(images), on_cpu(images), atol=0.01, rtol=0)

    folders = [f"output_dir={tmp_path / 'cpu'}", f"cache_dir={tmp_path / 'cache'}"]
    main(["evaluate", f"checkpoint={best}", *folders, "trainer.accelerator=cpu", "workers=1"])
    for name in ("ssim", "psnr", "fd_texture"):
        gpu, cpu = (scores(each)["arms"]["translated"][name] for each in (run, tmp_path / "cpu"))
        assert gpu["value"] == pytest.approx(cpu["value"], rel=0.02, abs=1e-3)


@pytest.mark.parametrize("model", TRANSLATORS)
def test_a_gpu_run_resumes_and_translates_whole_images(model, cache, tmp_path):
    settings = [f"model={model}", "trainer.accelerator=gpu", "data=whole"]
    train(tmp_path / "run", cache, *settings)
    run = train(tmp_path / "run", cache, *settings, "trainer.max_steps=8")
    assert checkpoint(run)["global_step"] == 8

    image = render(grow_anatomy(0, long_side=256), SCANNERS["vdm"], 0)
    write_png(tmp_path / "in/a.png", image)
    inputs = [f"checkpoint={run / 'checkpoints/last.ckpt'}", f"source.root={tmp_path / 'in'}"]
    for device in ("cpu", "gpu"):
        main(
            [
                *("translate", "force=true"),
                *inputs,
                f"trainer.accelerator={device}",
                f"output_dir={tmp_path / device}",
            ]
        )
    on_cpu, on_gpu = (read_mammogram(tmp_path / each / "a.png").pixels for each in ("cpu", "gpu"))
    assert abs(on_gpu - on_cpu).max() < 0.01 < abs(on_gpu - image).max()


FAST = Hardware("gpu", precision="bf16-mixed", compile=True, cuda_graph=True)


@pytest.fixture
def exact(monkeypatch):
    """Deterministic kernels, and float32 that is not TF32."""
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.compiler.reset()
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("name", NARROW)
def test_in_float32_every_fast_step_is_the_literal_one(name, tmp_path, caplog):
    model = narrow(name, epochs=1)
    shadow = Shadow(model, range(STEPS))
    fit(model, replace(FAST, precision="32-true"), tmp_path, shadow)
    assert "failed its check" not in caplog.text
    assert len(shadow.loss_errors) == 2 * STEPS
    assert max(shadow.loss_errors) < 1e-4
    # Rounding now and then tips a ReLU over, which moves so narrow a network's gradient by 1%.
    assert median(shadow.gradient_errors) < 1e-3
    assert max(shadow.gradient_errors) < 0.05
    assert max(map(max, shadow.size_errors.values())) < 0.05


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("name", NARROW)
def test_a_resumed_fast_run_ends_as_an_undisturbed_one(name, tmp_path, caplog):
    settings = {"remedy": True, "remedy_fade": 1} if name == "syndiff" else {}
    saved = tmp_path / "half.ckpt"
    undisturbed = fit(narrow(name, **settings), FAST, tmp_path, SaveAt(7, saved))
    resumed = fit(narrow(name, **settings), FAST, tmp_path, resume=saved)
    assert "failed its check" not in caplog.text
    torch.testing.assert_close(resumed, undisturbed, rtol=0, atol=0)


def test_a_progressive_gan_grows_on_a_gpu_and_samples_as_on_the_cpu(cache, tmp_path):
    short = ["model.phase_images=16", "model.final_images=32", "trainer.accelerator=gpu"]
    folders = [f"output_dir={tmp_path / 'run'}", f"cache_dir={cache}"]
    main(["train", "model=progan", "experiment=demo", *short, *folders])
    assert scores(tmp_path / "run")["arms"]["translated"]["swd"]["value"] > 0

    best = f"checkpoint={tmp_path / 'run/checkpoints/best.ckpt'}"
    for device in ("cpu", "gpu"):
        main(["sample", best, f"trainer.accelerator={device}", f"output_dir={tmp_path / device}"])
    on_cpu, on_gpu = (
        read_mammogram(tmp_path / each / "images/000000.png").pixels for each in ("cpu", "gpu")
    )
    assert abs(on_gpu - on_cpu).max() < 0.02
