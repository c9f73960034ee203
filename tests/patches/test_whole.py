import numpy as np
import pytest
import torch

from mammostyle.datasets.domains import read_domain
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.imaging.write import write_png
from mammostyle.models.progan import ProGANSettings
from mammostyle.models.progan.datamodule import GrowingStream
from mammostyle.models.progan.growth import Growth
from mammostyle.patches.whole import Frame, WholeImageStore


def test_a_timetable_written_out():
    growth = Growth(
        doublings=2,
        phase_images=8,
        final_images=9,
        batch_size=1,
        max_batch_size=4,
        max_critic_updates=3,
    )
    moments = [growth.at(step) for step in range(growth.steps)]
    assert [m.depth for m in moments] == pytest.approx([0, 0, 0.5, 1, 1, 1, 4 / 3, 5 / 3] + [2] * 4)
    assert [m.batch_size for m in moments] == [4, 4, 2, 2, 2, 2] + [1] * 6
    assert [m.images_seen for m in moments] == [0, 4, 8, 12, 16, 20, 24, 27, 30, 33, 36, 39]
    assert [step for step, m in enumerate(moments) if m.begins_phase] == [0, 2, 4, 6, 9]
    assert growth.growing_steps == 9


def test_by_default_critic_updates_rise_from_1_to_5():
    growth = ProGANSettings().growth(batch_size=4, ranks=1)
    moments = map(growth.at, range(0, growth.steps, 1000))
    stages = {m.stage: (m.critic_updates, m.batch_size) for m in moments}
    assert [updates for updates, _ in stages.values()] == [1, 1, 2, 2, 3, 3, 4, 4, 5]
    assert [size for _, size in stages.values()] == [128, 128, 128, 128, 64, 32, 16, 8, 4]


def store(tmp_path, stretch=False):
    """Six square images, each of a half-disc whose flat side is on the right."""
    rows, columns = np.mgrid[:160, :160]
    for radius in range(50, 74, 4):
        inside = np.hypot(rows - 80, columns - 160) < radius
        write_png(tmp_path / f"in/{radius}.png", inside * (0.5 + rows / 400))
    records = read_domain("folder", tmp_path / "in").records
    frame = Frame((5, 4), 2, stretch)
    return WholeImageStore(tmp_path / "cache", Preprocessing(), frame, 0, workers=1).open(records)


@pytest.mark.parametrize(("stretch", "filled"), [(False, 16 / 20), (True, 1)])
def test_images_face_one_way_and_know_their_share_of_the_frame(stretch, filled, tmp_path):
    images = store(tmp_path, stretch)
    pixels = images.read(range(6))
    assert pixels.shape == (6, 1, 20, 16)
    assert pixels[..., 0].max() > 0.5 > 0 == pixels[..., 9:].max()
    radii = np.array([int(record.path.stem) for record in images.records])
    assert images.mask_sizes == pytest.approx(filled * np.pi * radii**2 / 2 / 160**2, rel=0.1)
    means = pixels.reshape(6, 1, 5, 4, 4, 4).mean(axis=(3, 5))
    np.testing.assert_allclose(images.read(range(6), stage=0), means, atol=1e-4)
    assert images.first(3).key != images.key


def test_ranks_share_out_each_epoch_and_labels_stay_with_their_images(tmp_path):
    images = store(tmp_path)
    growth = Growth(2, 4, 4, batch_size=1, max_batch_size=2, max_critic_updates=2, ranks=2)
    stream, order = GrowingStream(images, torch.arange(6), growth, seed=0), []
    for step in range(6):
        for rank in (0, 1):
            pixels, labels = stream[step * growth.ranks + rank]
            assert np.array_equal(pixels, images.read(labels.tolist(), growth.at(step).stage))
            order += labels.tolist()
    epochs = np.reshape(order, (4, 6))
    assert (np.sort(epochs) == np.arange(6)).all()
    assert len(np.unique(epochs, axis=0)) > 1
