"""Every model on a GPU, where there is one."""

import pytest
import torch
from runs import scores, train

from mammostyle import load_translator
from mammostyle.cli.main import main
from mammostyle.models import MODELS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("model", MODELS)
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
