import logging
from types import SimpleNamespace

import pytest

from mammostyle.training import forecast


@pytest.mark.parametrize(
    ("on_gpu", "first_steps", "pace", "expected"),
    [
        # 299,997 steps of 18.4 s are 63.9 days.
        (False, [19], 18.4, "about 64 days for 299,997 steps of 18 s"),
        (False, [3], 0.25, "about 21 hours for 299,979 steps of 0.25 s"),
        (False, [], 60, "about 208 days for 299,999 steps of 60 s"),
        (True, [100, 60, 9], 1, "about 3.5 days for 299,983 steps of 1 s"),
    ],
)
def test_the_forecast_leaves_out_warming_up_and_validation(
    on_gpu, first_steps, pace, expected, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "mammostyle")
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(forecast, "time", clock)
    monkeypatch.setattr("torch.cuda.synchronize", lambda: None)
    callback, model = forecast.Forecast(), SimpleNamespace(on_gpu=on_gpu)
    for step, seconds in enumerate([*first_steps, *[pace] * 50], 1):
        callback.on_train_batch_start()
        clock.now += seconds
        trainer = SimpleNamespace(global_step=step, max_steps=300_000)
        callback.on_train_batch_end(trainer, model, None, None, 0)
        clock.now += 500
    (message,) = caplog.messages
    assert expected in message
    assert ("experiment=quick" in message) == (pace > 1)
