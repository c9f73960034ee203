import json
import struct
from importlib.metadata import version

import pandas as pd
import pytest
from forks import run_ranks
from runs import refusal, scores, settings_of, tiny_arguments, train

from mammostyle.checkpoints.migration import upgraded
from mammostyle.config.request import Request
from mammostyle.datasets.phantoms import write_phantoms
from mammostyle.workflows.dashboards import run_name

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


def summary(records):
    items = [item for record in records for item in record.summary.update]
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.fixture
def elsewhere(tmp_path):
    write_phantoms("cbis", tmp_path / "patients", people=8, long_side=256, seed=0)
    return tmp_path / "patients"


def test_without_a_key_one_offline_run_holds_the_scores_and_no_patient_data(
    elsewhere, cache, tmp_path
):
    run = tmp_path / "St Secret"
    _, *arguments = tiny_arguments(run, cache, "task=cbis_to_vdm", "logger=wandb", "logger.group=g")
    command = ["train", *arguments, "source.where.side=[L,R,P_00001]", "logger.tags=[mine]"]
    # The phantoms stand for patients once they lie elsewhere.
    command.append(f"source.root={elsewhere}")
    without_a_key(command, tmp_path, 143, SPY_SIGNAL="SIGTERM 3")
    assert "wandb sync" in without_a_key(command, tmp_path)

    parts = offline_parts(run)
    runs = [record.run for part in parts for record in part if record.HasField("run")]
    assert len(parts) == 2
    assert len({(each.run_id, each.run_group) for each in runs}) == 1
    assert runs[-1].display_name == "cbis_to_vdm cyclegan"
    assert list(runs[-1].tags) == ["mine", "cbis_to_vdm", "cyclegan", "demo", "phantom"]
    assert runs[-1].resume
    assert {"model.cycle_weight", "torch", "commit"} <= {item.key for item in runs[0].config.update}
    logged = (
        history([record for part in parts for record in part])
        .groupby("trainer/global_step")
        .first()
    )
    assert list(logged["loss/cycle"].dropna().index) == [2, 4, 6]
    assert list(logged["validation/translated/fd_texture"].dropna().index) == [4, 6]
    assert list(logged["checks_failed/content"].dropna().index) == [4, 6]
    assert logged["lr/optimiser_0"][2] == 1e-3 > logged["lr/optimiser_0"][6]
    assert (logged["speed/images_per_second"][[2, 4, 6]] > 0).all()
    assert not any(name.startswith("test/") for name in logged)
    ssim = scores(run)["arms"]["translated"]["ssim"]["value"]
    assert summary(parts[1])["test/translated/ssim"] == ssim

    uploads = [file for file in run.glob("wandb/offline-run-*/files/**/*") if file.is_file()]
    assert {file.suffix for file in uploads} <= {".html", ".json", ".txt"}
    (page,) = (file.read_text() for file in uploads if file.suffix == ".html")
    assert page.count("<img") < (run / "report.html").read_text().count("<img")
    sent = b"".join(record.SerializeToString() for part in parts for record in part)
    sent += b"".join(file.read_bytes() for file in uploads)
    for identifier in (b"P_0000", b"Mass-Training", b"St Secret", bytes(cache), bytes(tmp_path)):
        assert identifier not in sent


def test_pictures_are_sent_of_phantoms_and_on_request(elsewhere, cache, tmp_path):
    asked = ["task=cbis_to_vdm", f"source.root={elsewhere}", "logger.share_patient_data=true"]
    for name, keys in (("phantoms", []), ("asked", asked)):
        offline = ["logger=wandb", "logger.mode=offline", f"logger.name={name}", "test=false"]
        without_a_key(tiny_arguments(tmp_path / name, cache, *offline, *keys), tmp_path)
        assert len(list(tmp_path.glob(f"{name}/wandb/offline-*/files/media/images/*.png"))) == 2
        ((*records,),) = offline_parts(tmp_path / name)
        assert name in {each.run.display_name for each in records}


def test_an_evaluation_is_a_run_with_a_summary(run, tmp_path):
    keys = [f"checkpoint={run}", "split=validation", "logger=wandb", "workers=1"]
    without_a_key(["evaluate", *keys, f"output_dir={tmp_path / 'scores'}"], tmp_path)
    (records,) = offline_parts(tmp_path / "scores")
    assert "evaluate vdm_to_cbis cyclegan" in {each.run.display_name for each in records}
    card = scores(tmp_path / "scores")
    assert (
        summary(records)["validation/translated/ssim"]
        == card["arms"]["translated"]["ssim"]["value"]
    )
    assert card["settings"]["torch"] == version("torch")
    assert bytes(run) not in b"".join(each.SerializeToString() for each in records)


def test_a_sweeps_job_is_named_by_what_varies_but_for_paths():
    config = Request.parse("train", ["task=vdm_to_cbis", "logger=wandb"]).config
    swept = ["model=cyclegan", "model.lr=0.000123456", "source.root='St Secret'", "seed=1"]
    assert run_name(config, swept) == "vdm_to_cbis cyclegan model.lr=0.000123 seed=1"
    config["logger"]["name"] = "mine"
    assert run_name(config, swept) == "mine model=cyclegan model.lr=0.000123 seed=1"


def test_logger_name_still_chooses_a_dashboard():
    assert settings_of("train", "logger.name=tensorboard").logger.kind == "tensorboard"
    assert upgraded({"logger": {"name": "wandb"}})["logger"] == {"kind": "wandb", "name": None}
    assert "Add logger=wandb" in refusal("train", "logger.name=mine")


def test_tensorboard_gets_scores_and_pictures(cache, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(train(tmp_path, cache, "logger=tensorboard") / "tensorboard"))
    events.Reload()
    assert [event.step for event in events.Scalars("validation/translated/ssim")] == [4, 6]
    assert [event.step for event in events.Images("samples")] == [4, 6]
    assert not any(tag.startswith("test/") for tag in events.Tags()["scalars"])
    final = EventAccumulator(str(tmp_path / "tensorboard/scores")).Reload()
    assert b"model.lr" in final.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    ssim = scores(tmp_path)["arms"]["translated"]["ssim"]["value"]
    assert final.Scalars("test/translated/ssim")[0].value == pytest.approx(ssim)
