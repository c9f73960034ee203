import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from breasts import BOX, generator, save_clinic
from reports import Page
from runs import checkpoint, refusal

from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.cli.main import main
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.splits import split_domains
from mammostyle.datasets.spreadsheet import read_table
from mammostyle.imaging.header import read_header
from mammostyle.imaging.read import read_mammogram

pytestmark = pytest.mark.slow


@pytest.fixture
def command(tmp_path):
    torch.save(generator().state_dict(), tmp_path / "1_net_G_A.pth")
    return [
        "translate",
        f"checkpoint={tmp_path / '1_net_G_A.pth'}",
        f"source.root={save_clinic(tmp_path / 'Klinik Zürich')}",
        f"output_dir={tmp_path / 'out'}",
        *("data.spacing_mm=null", "data.long_side=null", "data.patch_size=32", "data.stride=32"),
        "trainer.accelerator=cpu",
        "force=true",  # Its weights are random.
    ]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_output_is_a_domain_on_any_number_of_devices(command, tmp_path, capsys):
    before = contents(tmp_path / "Klinik Zürich")
    main(command)
    first, _, last = read_domain("folder", tmp_path / "out").records
    assert (first.file, first.person) == ("Meier/1.2.840.77.1.png", "MEIER7")
    assert (first.side, first.view, first.spacing_mm) == ("R", "CC", 0.5)
    assert (first.label, first.boxes, len(first.masks)) == ("malignant", (BOX,), 1)
    assert (last.extra["translator_split"], last.extra["split"]) == ("unknown", "training")
    assert (last.extra["source_file"], last.extra["site"]) == ("Okafor.png", "south")
    assert (read_header(last.path).bits, last.phantom) == (16, False)
    assert contents(tmp_path / "Klinik Zürich") == before

    preview = Page.of(tmp_path / "out/preview.html")
    assert "3 of 3 translated images" in preview.text
    for caption, root in (("Source", "Klinik Zürich"), ("Translation", "out")):
        shown, (record, *_) = (
            preview.picture(caption)[1],
            read_domain("folder", tmp_path / root).records,
        )
        pixels = read_mammogram(record.path).pixels[:, ::-1]  # Its chest wall is on the right.
        assert np.corrcoef(np.ravel(shown), pixels.ravel())[0, 1] > 0.99
    assert not [
        each for each in read_domain("folder", tmp_path / "out").skipped if "html" in each.file
    ]

    main([*command, "trainer.devices=2", f"output_dir={tmp_path / 'two'}"])
    assert contents(tmp_path / "two") == contents(tmp_path / "out")
    main([*command, "trainer.devices=2"])
    assert "3 images translated (3 of them earlier)" in capsys.readouterr().out


def test_pseudonyms_leave_no_name_are_stable_and_need_the_key(command, tmp_path):
    command += ["pseudonyms=true", "format=dicom", "keep_columns=[site]"]
    main(command)
    written = contents(tmp_path / "out")
    assert [path.parent.name for path in tmp_path.glob("*/*preview.html")] == ["out_private"]
    everything = b" ".join(bytes(path) + data for path, data in written.items()).lower()
    key = (tmp_path / "out_private/pseudonyms.key").read_bytes()
    sources = read_domain("folder", tmp_path / "Klinik Zürich").records
    secrets = ["meier", "okafor", "klinik", "1.2.840.77", "outline", tmp_path.name, key.hex()]
    for secret in (*secrets, *(each.fingerprint for each in sources)):
        assert secret.encode() not in everything
    records = read_domain("folder", tmp_path / "out").records
    people = {each.person for each in records}
    assert len(people) == 2
    assert sorted(each.extra["site"] for each in records) == ["north", "north", "south"]
    real = {row["file"]: row for row in read_table(tmp_path / "out_private/out_names.csv")}
    marked = next(each for each in records if each.masks)
    assert real[marked.file]["source_file"] == "Meier/1.2.840.77.1"

    marked.path.unlink()
    main(command)
    assert contents(tmp_path / "out") == written
    main([*command, f"output_dir={tmp_path / 'other'}"])
    assert not people & {each.person for each in read_domain("folder", tmp_path / "other").records}
    shutil.rmtree(tmp_path / "out_private")
    assert "private_dir" in refusal(*command)


def test_carrying_on_with_other_settings_is_refused_by_name(command, tmp_path):
    main(command)
    torch.save(generator(seed=1).state_dict(), tmp_path / "1_net_G_A.pth")
    message = refusal(*command, "strength=0.5", "data.mask=otsu", "source.where.label=benign")
    named = [line.split()[0].rstrip(":") for line in message.splitlines()[1:-1]]
    assert named == ["checkpoint", "source", "strength", "data.mask"]
    assert "strength: 1.0 then, 0.5 now" in message


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["output_dir={}/Klinik Zürich/out"], "never written to"),
        (["output_dir={}"], "never written to"),
        (["private_dir={}/keys"], "Add pseudonyms=true"),
        (["force=false"], "force=true"),
        (["data.spacing_mm=0.5"], "source.spacing_mm=MM"),
        (["data.long_side=121"], "data.long_side=120"),
        (["pseudonyms=true", "private_dir={}/out/keys"], "inside output_dir"),
        (["pseudonyms=true", "private_dir={}/Klinik Zürich/keys"], "never written to"),
        (["checkpoint=null"], "Give checkpoint="),
        (["variants=2"], "draws no noise"),
        (["strength=2"], "strength=2"),
        (["format=jpeg"], "'png' or 'dicom'"),
        (["tiles.size=510"], "multiple of 4"),
        (["tiles.overlap=400"], "half of tiles.size"),
        (["keep_columns=[sight]"], "chart, site, split"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(command, tmp_path, overrides, words):
    before = set(tmp_path.rglob("*"))
    assert words in refusal(*command, *(each.format(tmp_path) for each in overrides))
    assert set(tmp_path.rglob("*")) == before


def test_an_image_whose_mask_is_lost_is_skipped_with_the_cause(command, tmp_path):
    marked = next(r for r in read_domain("folder", tmp_path / "Klinik Zürich").records if r.masks)
    marked.masks[0].unlink()
    main(command)
    written = read_domain("folder", tmp_path / "out").records
    assert [each.extra["source_file"] for each in written] == ["Meier/scan.png", "Okafor.png"]
    skipped = {row["file"]: row["reason"] for row in read_table(tmp_path / "out/skipped.csv")}
    assert skipped[marked.file] == "lesion mask missing or unreadable"


def test_a_folder_with_other_files_is_refused(command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").touch()
    assert "notes.txt" in refusal(*command)


def test_an_equalised_model_writes_patches_and_says_why(run, command, tmp_path, capsys):
    main(["translate", f"checkpoint={run / 'checkpoints/best.ckpt'}", *command[2:4], "force=true"])
    messages = capsys.readouterr().err
    assert "Writing patches, not whole images" in messages
    assert "other preprocessing" not in messages
    records = read_domain("folder", tmp_path / "out").records
    assert {read_header(each.path).shape for each in records} == {(32, 32)}
    assert {(each.extra["translator_split"], each.phantom) for each in records} == {
        ("unseen", True)
    }


def test_people_keep_the_split_of_the_run(run, tmp_path, capsys):
    path, config = run / "checkpoints/best.ckpt", checkpoint(run)["mammostyle"]["config"]
    root = Path(config["target"]["root"])
    (parts,) = split_domains([read_domain("cbis", root).records], config["split_seed"])
    expected = {records[0].file: split for split, records in parts.items()}
    assert read_checkpoint(path).preprocessing.equalise
    main(
        [
            *("translate", f"checkpoint={path}", "direction=backward", "data.equalise=false"),
            *("force=true", "domain@source=cbis", f"source.root={root}", f"output_dir={tmp_path}"),
            f"source.where.file=[{','.join(expected)}]",
        ]
    )
    messages = capsys.readouterr().err
    assert "other preprocessing: data.equalise=True" in messages
    records = read_domain("folder", tmp_path).records
    assert {
        each.extra["source_file"]: each.extra["translator_split"] for each in records
    } == expected
    assert all(each.extra["split"] and each.masks for each in records)
    assert all(read_header(each.path).phantom for each in records)


def test_only_patches_with_a_lesion_carry_the_label(command, tmp_path):
    main([*command, "data.equalise=true", "source.where.label=malignant"])
    rows = read_table(tmp_path / "out/labels.csv")
    assert {(row["label"], bool(row["mask"] or row["boxes"])) for row in rows} == {
        ("malignant", True),
        ("", False),
    }
    assert {row["image_label"] for row in rows} == {"malignant"}


def test_outputs_of_one_name_keep_their_own_real_names(command, tmp_path):
    for parent in "ab":
        folders = [f"output_dir={tmp_path / parent / 'T'}", f"private_dir={tmp_path / 'keys'}"]
        main([*command, "pseudonyms=true", *folders])
    assert len(list(tmp_path.glob("keys/*_names.csv"))) == 2


def test_a_withdrawn_patient_leaves_the_dataset_and_nothing_is_lost(command, tmp_path, capsys):
    main(command)
    assert "not translated" not in capsys.readouterr().out
    out, before = tmp_path / "out", contents(tmp_path / "out")
    (out / "my figure.png").write_bytes(b"mine")
    shutil.rmtree(tmp_path / "Klinik Zürich/Meier")
    main(command)
    assert f"moved to {tmp_path / 'out_withdrawn/1'}" in capsys.readouterr().out
    hers = {path: data for path, data in before.items() if "Meier" in path.parts}
    assert len(hers) == 3
    assert contents(tmp_path / "out_withdrawn/1") == hers
    assert not [path for path in out.rglob("*") if "Meier" in path.name]
    assert not [data for data in contents(out / ".journal").values() if b"Meier" in data]
    assert "Meier" not in Page.of(out / "preview.html").text
    assert (out / "my figure.png").read_bytes() == b"mine"
    assert [each.file for each in read_domain("folder", out).records] == ["Okafor.png"]


def test_images_in_the_targets_style_already_are_refused(run, tmp_path):
    root = checkpoint(run)["mammostyle"]["config"]["target"]["root"]
    places = [f"checkpoint={run / 'checkpoints/best.ckpt'}", f"output_dir={tmp_path}"]
    message = refusal("translate", *places, "domain@source=cbis", f"source.root={root}")
    assert "direction=backward" in message
