import json
import struct

import pandas as pd
import pytest
from forks import run_ranks
from runs import scores, tiny_arguments, train

pytestmark = pytest.mark.slow

wandb_records = pytest.importorskip("wandb.proto.wandb_internal_pb2")


def read_records(file):
    """wandb's transaction log: LevelDB's log format, after a header of 7 bytes."""
    data, position, pending = file.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (left := -position % 32768) and left < 7:
            position += left
            continue
        length, kind = struct.unpack_from("<HB", data, position + 4)
        pending += data[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):  # A whole record, or the last part of one.
            yield wandb_records.Record.FromString(pending)
            pending = b""


def offline_parts(run):
    return [list(read_records(file)) for file in sorted(run.glob("wandb/offline-run-*/*.wandb"))]


def history(records):
    items = [record.history.item for record in records if record.HasField("history")]
    return pd.DataFrame(
        {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in row}
        for row in items
    )


def without_a_key(command, tmp_path, status=0, **variables):
    clean = {"HOME": str(tmp_path), "WANDB_API_KEY": "", "NETRC": str(tmp_path / "none")}
    # Should the product try to connect, it finds only a closed port of this machine.
    clean["WANDB_BASE_URL"] = "http://127.0.0.1:9"
    return run_ranks(command, tmp_path / "spy", 1, status, **clean, **variables)


def test_without_a_key_one_offline_run_holds_the_scores_and_no_patient_data(cache, tmp_path):
    run = tmp_path / "St Secret"
    _, *arguments = tiny_arguments(run, cache, "task=cbis_to_vdm", "logger=wandb", "logger.group=g")
    command = ["train", *arguments, "source.where.side=[L,R,P_00001]"]
    without_a_key(command, tmp_path, 143, SPY_SIGNAL="SIGTERM 3")
    assert "wandb sync" in without_a_key(command, tmp_path)

    parts = offline_parts(run)
    runs = [record.run for part in parts for record in part if record.HasField("run")]
    assert len(parts) == 2
    assert len({(each.run_id, each.run_group) for each in runs}) == 1
    assert "model.cycle_weight" in {item.key for item in runs[0].config.update}
    logged = (
        history([record for part in parts for record in part])
        .groupby("trainer/global_step")
        .first()
    )
    assert list(logged["loss/cycle"].dropna().index) == [2, 4, 6]
    assert list(logged["validation/translated/fd_texture"].dropna().index) == [4, 6]
    assert logged["test/translated/ssim"][6] == scores(run)["arms"]["translated"]["ssim"]["value"]

    uploads = [file for file in run.glob("wandb/offline-run-*/files/**/*") if file.is_file()]
    assert {file.suffix for file in uploads} <= {".html", ".json", ".txt"}
    (page,) = (file.read_text() for file in uploads if file.suffix == ".html")
    assert page.count("<img") < (run / "report.html").read_text().count("<img")
    sent = b"".join(record.SerializeToString() for part in parts for record in part)
    sent += b"".join(file.read_bytes() for file in uploads)
    for identifier in (b"P_0000", b"Mass-Training", b"St Secret", str(cache).encode()):
        assert identifier not in sent


def test_pictures_are_sent_on_request(cache, tmp_path):
    sharing = ["logger=wandb", "logger.mode=offline", "logger.share_patient_data=true"]
    without_a_key(tiny_arguments(tmp_path / "run", cache, *sharing), tmp_path)
    assert len(list(tmp_path.glob("run/wandb/offline-run-*/files/media/images/samples*.png"))) == 2


def test_tensorboard_gets_scores_and_pictures(cache, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(train(tmp_path, cache, "logger=tensorboard") / "tensorboard"))
    events.Reload()
    assert [event.step for event in events.Scalars("validation/translated/ssim")] == [4, 6]
    assert [event.step for event in events.Images("samples")] == [4, 6]
    assert [event.step for event in events.Scalars("test/translated/ssim")] == [6]
