import pytest
from tiny import notes, picture, table

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.phantoms import write_phantoms
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import SPLITS
from mammostyle.datasets.splits import HashedSplit, require_people, split_domains
from mammostyle.errors import UserError


def clinic(root, splits, *more_rows, heading="split", **options):
    """Patient n has the image n.png, in the nth of `splits`."""
    rows = [f"{n}.png,{n},{split},GE" for n, split in enumerate(splits, 1)] + [*more_rows]
    for row in rows:
        if not row.startswith("gone"):
            picture(root / row.partition(",")[0])
    table(root / "labels.csv", f"file,person,{heading},scanner", *rows)
    return read_domain("folder", root, **options).records


def people(parts):
    return [sorted({int(record.person) for record in parts[split]}) for split in SPLITS]


@pytest.mark.parametrize(
    ("heading", "words"),
    [
        ("split", ("train", "validation", "test")),
        ("Split", ("Training", "val", "TESTING")),
        ("split", ("", "dev", "hold-out")),
        ("subset", ("train set", "valid", "held_out")),
    ],
)
def test_a_whole_split_is_taken_as_it_is(tmp_path, heading, words):
    (parts,) = split_domains([clinic(tmp_path, words * 3, heading=heading)], seed=0)
    assert people(parts) == [[1, 4, 7], [2, 5, 8], [3, 6, 9]]


@pytest.mark.parametrize(
    ("last", "sizes"), [("test", [17, 3, 4]), ("val", [15, 4, 5]), ("train", [14, 4, 6])]
)
def test_what_is_not_supplied_is_carved_from_the_training_patients(tmp_path, last, sizes):
    (parts,) = split_domains([clinic(tmp_path, ["train"] * 20 + [last] * 4)], seed=0)
    assert [len(parts[split]) for split in SPLITS] == sizes
    assert last == "train" or [21, 22, 23, 24] in people(parts)


@pytest.mark.parametrize(
    ("row", "where"),
    [("x.png,1,test,GE", {}), ("x.png,1,test,Fuji", {"scanner": "GE"}), ("gone.png,1,test,GE", {})],
    ids=["used", "filtered out", "missing"],
)
def test_a_patient_with_any_test_image_never_trains(tmp_path, row, where):
    records = clinic(tmp_path, ["train"] * 5 + ["test"], row, where=where)
    assert people(split_domains([records], seed=0)[0])[2] == [1, 6]


def test_folds_are_refused_unless_ignored_or_settled_by_a_run(tmp_path):
    folds = clinic(tmp_path, "01234" * 2)
    with pytest.raises(UserError, match=r"1\.png has the split '0'.*source\.use_split=false"):
        split_domains([folds], seed=0)
    (ignored,) = split_domains([clinic(tmp_path, "01234" * 2, reading=Reading(use_split=False))], 0)
    assert people(ignored) == people(split_domains([clinic(tmp_path, [""] * 10)], 0)[0])
    (resumed,) = split_domains([folds], 1, HashedSplit.of({"source": ignored}))
    assert people(resumed) == people(ignored)


def test_a_runs_own_split_outranks_the_supplied_one(tmp_path):
    records = clinic(tmp_path, ["test", "train", "train", "test"])
    run = dict(zip(SPLITS, ([record] for record in records), strict=False))
    (parts,) = split_domains([records], 0, HashedSplit.of({"source": run}))
    assert people(parts) == [[1], [2], [3, 4]]


def test_two_sites_that_count_from_one_each_keep_their_own_split(tmp_path):
    ours, theirs = clinic(tmp_path / "a", SPLITS), clinic(tmp_path / "b", SPLITS[::-1])
    plain = clinic(tmp_path / "c", [""] * 3)
    first, second, third = split_domains([ours, theirs, plain], seed=0)
    assert (people(first), people(second)) == ([[1], [2], [3]], [[3], [2], [1]])
    assert [third] == split_domains([plain], seed=0)


def test_folders_supply_a_split(tmp_path):
    for n, folder in enumerate(["train"] * 3 + ["test"] * 2, 1):
        picture(tmp_path / f"{folder}/benign/{n}.png")
    records = read_domain("folder", tmp_path, reading=Reading(person_pattern=r"\d+")).records
    assert people(split_domains([records], seed=0)[0])[2] == [4, 5]


@pytest.mark.parametrize(
    ("first", "second", "held_out"),
    [
        ("images", "test", "test"),
        ("train_images", "test_images", "test"),
        ("imagesTr", "imagesTs", "test"),
        ("scans", "Test Set", "test"),
        ("GE_train", "GE_test", "test"),
        ("train", "train/val", "validation"),
        ("test/train", "test/test", "test"),
        ("train_test/a", "train_test/test", "test"),
        ("latest", "contest", None),
        ("images", "stress_test", None),
        ("invalid", "valid", None),
        ("test/a", "test/b", None),
    ],
)
def test_which_folders_hold_images_out(tmp_path, first, second, held_out):
    root = tmp_path / "test" / "root"
    for file in (f"{first}/1.png", f"{second}/2.png"):
        picture(root / file)
    records = read_domain("folder", root).records
    assert {r.path.stem: r.held_out for r in records} == {"1": None, "2": held_out}
    ignored = read_domain("folder", root, reading=Reading(use_split=False)).records
    assert not any(r.split or r.held_out or r.extra for r in ignored)


@pytest.mark.parametrize("heading", ["split", "subset"])
def test_a_cell_cannot_train_an_image_of_the_test_folder(tmp_path, heading):
    cells = {"train": ("", "val", "test"), "test": ("", "train", "val")}
    listed = [(folder, cell) for folder in cells for cell in cells[folder]]
    rows = [f"{folder}/{n}.png,{n},{cell},GE" for n, (folder, cell) in enumerate(listed, 1)]
    (parts,) = split_domains([clinic(tmp_path, [], *rows, heading=heading)], seed=0)
    assert people(parts) == [[1], [2], [3, 4, 5, 6]]
    assert "test/5.png" in notes(read_domain("folder", tmp_path))


def test_test_patients_alone_cannot_train(tmp_path):
    (parts,) = split_domains([clinic(tmp_path, ["test"] * 4)], seed=0)
    with pytest.raises(UserError, match=r"0 for train.*target\.use_split=false"):
        require_people(parts, "target")


@pytest.mark.parametrize(("layout", "sizes"), [("vdm", [5, 1, 2]), ("cbis", [4, 1, 3])])
def test_eight_phantoms_fill_every_split_around_the_official_one(tmp_path, layout, sizes):
    write_phantoms(layout, tmp_path / layout, people=8, long_side=128)
    (parts,) = split_domains([read_domain(layout, tmp_path / layout).records], seed=0)
    assert [len({record.person for record in parts[split]}) for split in SPLITS] == sizes
    assert {r.extra["split"] for r in parts["train"] + parts["validation"]} == {"training"}
