import pytest
import torch
from torchmetrics.image.kid import poly_mmd

from mammostyle.evaluation.side_studies import fid_by_precision, kid_by_subset_size

X, Y = torch.randn(2, 60, 4, generator=torch.Generator().manual_seed(0)).double()


def test_subsets_narrow_to_the_whole_set_and_stop_there():
    small, whole = kid_by_subset_size(X, Y + 1, [10, 60, 61])
    assert (small["subset_size"], whole["subset_size"]) == (10, 60)
    assert whole["mean"] == pytest.approx(poly_mmd(Y + 1, X).item())
    assert whole["std"] < 1e-12 < small["std"]
    assert whole["seconds"] > 0


def test_both_precisions_find_a_known_offset():
    double, single = fid_by_precision(X, X + 0.1)
    assert (double["precision"], single["precision"]) == ("float64", "float32")
    assert abs(double["value"] - 0.04) < 1e-12 < abs(single["value"] - 0.04) < 1e-4
    assert single["seconds"] > 0
