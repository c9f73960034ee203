import shutil

import pytest
from pinned import STORED
from runs import refusal

from mammostyle.errors import UserError
from mammostyle.workflows.claim import claim


def write(verb, folder, name="result.txt", results=(), guest_of=(), **keys):
    with claim(verb, {"output_dir": folder, **keys}, results, guest_of):
        (folder / name).write_text(verb)


def listing(folder):
    return sorted(each.name for each in folder.iterdir())


def test_a_verb_returns_to_its_own_folder_and_no_other_does(tmp_path):
    write("inspect", tmp_path)
    (tmp_path / "notes.txt").touch()
    write("inspect", tmp_path)
    with pytest.raises(UserError, match="from `inspect`"):
        write("compare", tmp_path)
    write("report", tmp_path, "page.html", guest_of=["inspect"])
    write("inspect", tmp_path)


@pytest.mark.parametrize("name", ["config.yaml", "report.html", "inventory.csv", "notes.txt"])
@pytest.mark.parametrize("verb", ["train", "evaluate", "inspect"])
def test_a_users_folder_is_not_touched(tmp_path, verb, name):
    (tmp_path / name).write_text("lr: 0.1")
    with pytest.raises(UserError, match=f"already holds {name}"):
        write(verb, tmp_path, name)
    assert listing(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "lr: 0.1"


def test_logs_hidden_files_and_the_cache_leave_a_folder_empty(tmp_path):
    for name in ("slurm-7.out", "train.log", ".DS_Store", "cache"):
        (tmp_path / name).touch()
    write("train", tmp_path, cache_dir=tmp_path / "cache")


def test_an_input_is_refused_also_through_a_link(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "link").symlink_to("images")
    with pytest.raises(UserError, match=r"inside real\.root"):
        write("evaluate", tmp_path / "link/out", real={"root": tmp_path / "images"})
    assert not listing(tmp_path / "images")


def test_a_folder_that_the_source_links_to_is_an_input_too(tmp_path):
    shutil.copytree(STORED / "target", tmp_path / "archive/2021", ignore=lambda *_: ["labels.csv"])
    (tmp_path / "source").mkdir()
    (tmp_path / "source/linked").symlink_to(tmp_path / "archive")
    keys = {"source.root": "source", "output_dir": "archive/out", "cache_dir": "cache"}
    message = refusal("inspect", *(f"{key}={tmp_path / name}" for key, name in keys.items()))
    assert "never written to" in message
    assert listing(tmp_path / "archive") == ["2021"]


def test_a_folder_has_one_writer_from_the_start(tmp_path):
    with claim("train", {"output_dir": tmp_path}):
        with pytest.raises(UserError, match="Another job"):
            write("evaluate", tmp_path)
        assert listing(tmp_path) == [".lock", ".mammostyle-train"]


def test_only_a_finished_result_blocks_a_repeat(tmp_path):
    write("evaluate", tmp_path, "config.yaml", ["scores.json"])
    write("evaluate", tmp_path, "scores.json", ["scores.json"])
    with pytest.raises(UserError, match=r"scores\.json, which is never overwritten"):
        write("evaluate", tmp_path, "scores.json", ["scores.json"])


def test_a_command_that_writes_nothing_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), claim("train", {"output_dir": tmp_path / "a/b"}):
        raise KeyError
    assert not listing(tmp_path)


def test_drafts_go_but_not_those_of_a_job_in_a_subfolder(tmp_path):
    write("train", tmp_path)
    write("evaluate", tmp_path / "scores")
    drafts = [tmp_path / each / ".draft-1" for each in (".", "checkpoints", "scores")]
    for draft in drafts:
        draft.mkdir(parents=True)
    write("train", tmp_path)
    assert [draft.exists() for draft in drafts] == [False, False, True]


@pytest.mark.parametrize(
    ("name", "verb"),
    {
        **{"finished": "train", "progan": "train", "sweep": "sweep", "sweep/0": "train"},
        **{"downstream": "downstream", "exported": "export", "study": "study"},
        **{"translation": "translate"},
    }.items(),
)
def test_a_folder_of_the_release_is_its_verbs_own(tmp_path, name, verb):
    folder = shutil.copytree(STORED / name, tmp_path / "copy")
    with pytest.raises(UserError, match=f"from `{verb}`"):
        write("inspect", folder)
    write(verb, folder)
