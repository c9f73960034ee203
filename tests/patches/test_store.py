import errno
import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from tiny import picture

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.state import file_state
from mammostyle.imaging import read
from mammostyle.imaging.prepare import Preprocessing, locate, prepare
from mammostyle.imaging.write import write_png
from mammostyle.patches import draw as drawing
from mammostyle.patches.draw import Draw
from mammostyle.patches.store import PatchStore

# Each 32 × 32 image holds 16 patches.
PLAIN = Preprocessing(
    mask="none", orient="none", fit="none", patch_size=8, stride=8, equalise=False
)


@pytest.fixture
def records(tmp_path):
    """Six people with two images each."""
    random = np.random.default_rng(0)
    for index in range(12):
        write_png(tmp_path / "in" / f"{index:02d}.png", random.uniform(0.1, 1, (32, 32)))
    found = read_domain("folder", tmp_path / "in").records
    return [replace(record, person=f"p{index // 2}") for index, record in enumerate(found)]


@pytest.fixture
def store(tmp_path):
    return PatchStore(tmp_path / "store", workers=1)


@pytest.fixture
def decoded(monkeypatch):
    paths = []

    def counting(path, *args, **kwargs):
        paths.append(path)
        return locate(path, *args, **kwargs)

    monkeypatch.setattr(drawing, "locate", counting)
    return paths


def everything(patches):
    return patches.read(range(len(patches)))


@pytest.mark.parametrize("per_image", [3, None])
def test_each_patch_is_the_window_that_its_record_and_origin_name(store, records, per_image):
    patches = store.open(records, PLAIN, Draw(20, per_image, 0))
    places = list(zip(patches.records, patches.origins, strict=True))
    assert len({(record.file, origin) for record, origin in places}) == 20
    for patch, (record, (row, column)) in zip(everything(patches), places, strict=True):
        window = prepare(record.path, PLAIN).pixels[row : row + 8, column : column + 8]
        np.testing.assert_allclose(patch[0], window, atol=1e-5)


def test_only_the_needed_images_are_decoded_one_per_person_first(store, records, decoded):
    patches = store.open(records, PLAIN, Draw(18, 3, 0))
    assert len(decoded) == 6
    assert Counter(patches.people) == {f"p{index}": 3 for index in range(6)}


def test_a_generous_cap_still_reaches_everyone_and_serves_when_images_run_out(store, records):
    assert set(Counter(store.open(records, PLAIN, Draw(12, 16, 0)).people).values()) == {2}
    records[0].path.write_bytes(b"no longer an image")
    assert len(store.open(records[::2], PLAIN, Draw(60, 16, 0))) == 60


def test_without_a_cap_every_image_has_equal_odds(store, records):
    drawn = Counter(
        record.file
        for seed in range(20)
        for record in store.open(records, PLAIN, Draw(48, None, seed)).records
    )
    assert len(drawn) == 12
    assert all(55 < count < 105 for count in drawn.values())  # 80 ± 3.4 deviations


def test_a_draw_is_reopened_until_a_file_or_a_setting_changes(store, records, decoded):
    first = store.open(records, PLAIN, Draw(6, 3, 0))
    assert store.open(records[::-1], PLAIN, Draw(6, 3, 0)) == first
    assert len(decoded) == 6
    keys = {
        first.key,
        store.open(records, replace(PLAIN, equalise=True), Draw(6, 3, 0)).key,
        store.open(records, PLAIN, Draw(6, 3, 1)).key,
        store.open(records[1:], PLAIN, Draw(6, 3, 0)).key,
    }
    os.utime(records[0].path, (0, 0))
    assert len({*keys, store.open(records, PLAIN, Draw(6, 3, 0)).key}) == 5


def test_the_number_of_workers_changes_nothing(store, records, tmp_path):
    alone = store.open(records, PLAIN, Draw(20, 3, 0))
    shared = PatchStore(tmp_path / "other", workers=2).open(records, PLAIN, Draw(20, 3, 0))
    np.testing.assert_array_equal(everything(alone), everything(shared))


def test_an_image_that_fails_to_decode_is_reported_and_replaced(store, records):
    broken = drawing.drawing_order(records, 0)[0]
    broken.path.write_bytes(b"no longer an image")
    patches = store.open(records, PLAIN, Draw(6, 3, 0))
    assert len(patches) == 6
    assert broken not in patches.records
    assert patches.warnings[broken.file][0].startswith("skipped: ")


def test_a_read_error_that_passes_stops_the_draw_and_is_not_kept(store, records, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(read, "decode_raster", fail)
        with pytest.raises(OSError, match=r"Input/output error: .*\d\.png"):
            store.open(records, PLAIN, Draw(6, 3, 0))
    patches = store.open(records, PLAIN, Draw(6, 3, 0))
    assert set(patches.records) == set(drawing.drawing_order(records, 0)[:6])


def test_a_draw_is_cut_again_when_its_images_prove_to_be_of_fewer_people(store, records):
    one = drawing.drawing_order([replace(record, person="a") for record in records[:2]], 0)
    pairs = (
        [replace(r, person=name) for r, name in zip(one, ids, strict=True)] for ids in ("ab", "ba")
    )
    two = next(pair for pair in pairs if drawing.drawing_order(pair, 0) == pair)
    assert len(set(store.open(two, PLAIN, Draw(4, 4, 0)).records)) == 2
    assert len(set(store.open(one, PLAIN, Draw(4, 4, 0)).records)) == 1


def test_a_short_draw_holds_what_there_is(store, records):
    assert len(store.open(records, PLAIN, Draw(1000, None, 0))) == 12 * 16


def test_an_interrupted_build_leaves_no_draw(store, records, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(drawing, "locate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        store.open(records, PLAIN, Draw(6, 3, 0))
    assert not [path for path in store.folder.iterdir() if path.is_dir()]


def test_a_file_changed_under_its_old_time_is_noticed(tmp_path):
    path = picture(tmp_path / "a.png")
    (record,) = read_domain("folder", tmp_path).records
    before, status = file_state(record), path.stat()
    path.write_bytes(path.read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_state(record) != before
