"""Outputs of the official networks, for weights and inputs that follow from their names."""

import json
import math
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

OUTPUTS = json.loads(Path(__file__).with_name("official_outputs.json").read_text())
SHAPES = json.loads(Path(__file__).with_name("official_shapes.json").read_text())


def noise(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(tuple(shape))


def named_input(name, shape=(1, 1, 256, 256)):
    return torch.tensor(np.tanh(noise(name, shape)), dtype=torch.float32)


def named_weights(shapes):
    def weight(name, shape):
        if len(shape) > 1:
            return noise(name, shape) / math.sqrt(math.prod(shape[1:]))
        return 0.1 * noise(name, shape) + name.endswith("weight")

    return {
        name: torch.tensor(weight(name, shape), dtype=torch.float32)
        for name, shape in shapes.items()
    }


def shapes_of(network):
    return {name: list(tensor.shape) for name, tensor in network.state_dict().items()}


def assert_official(output, name):
    expected = OUTPUTS[name]
    assert list(output.shape) == expected["shape"]
    found = [output.mean(), output.std(correction=0), *output.flatten()[expected["flat_index"]]]
    wanted = [expected["mean"], expected["std"], *expected["values"]]
    assert [float(value) for value in found] == pytest.approx(wanted, abs=1e-3)
