"""Two real processes with unequal shares, one of them empty, must give one process's scores."""

import os
import sys
from datetime import timedelta

import pytest
import torch
from torch import distributed, multiprocessing
from torch.nn.functional import interpolate

from mammostyle.metrics import (
    PSNR,
    SSIM,
    FrechetDistance,
    KernelDistance,
    MomentInformation,
    MSSSIMDiversity,
    SlicedWasserstein,
)
from mammostyle.networks.encoders import load_encoder

SOURCE, TRANSLATED = torch.rand(2, 7, 1, 8, 8, generator=torch.Generator().manual_seed(0))


def scores(share, target_share):
    encoder = load_encoder("texture")
    psnr, ssim = PSNR(), SSIM().to("cpu")
    frechet, kernel = FrechetDistance(encoder), KernelDistance(encoder, subset_size=4)
    psnr.update(SOURCE[share], TRANSLATED[share])
    for metric in (frechet, kernel):
        metric.update(TRANSLATED[share], real=False)
    if target_share:
        ssim.update(SOURCE[target_share], TRANSLATED[target_share])
        for metric in (frechet, kernel):
            metric.update(SOURCE[target_share], real=True)
    values = [psnr.compute(), *psnr.per_image(), ssim.compute(), frechet.compute()]
    return [*map(float, values), *kernel.compute(), *set_scores(share, target_share)]


def set_scores(share, target_share):
    # At 7 px an image has one patch, so the ranks cannot change which are drawn.
    metrics = {
        SlicedWasserstein(patches=1): 7,
        MSSSIMDiversity(pairs=3): 16,
        MomentInformation(): 8,
    }
    for metric, side in metrics.items():
        metric.update(interpolate(TRANSLATED[share], side), real=False)
        if target_share:
            metric.update(interpolate(SOURCE[target_share], side), real=True)
    distance, similarity, information = (metric.compute() for metric in metrics)
    return map(float, [distance, *similarity.values(), *information.values()])


def run_rank(rank, folder):
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group(
        "gloo", (folder / "store").as_uri(), timedelta(seconds=60), world_size=2, rank=rank
    )
    shares = [(slice(0, 5), slice(None)), (slice(5, 7), None)]
    torch.save(scores(*shares[rank]), folder / f"{rank}.pt")
    distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="forks the test process")
def test_two_ranks_agree_with_one_process(tmp_path):
    multiprocessing.start_processes(run_rank, (tmp_path,), nprocs=2, start_method="fork")
    expected = scores(slice(None), slice(None))
    for rank in range(2):
        assert torch.load(tmp_path / f"{rank}.pt") == pytest.approx(expected, rel=1e-5)
