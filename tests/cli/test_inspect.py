import re
import shlex

import numpy as np
import pandas as pd
from PIL import Image
from reports import Page, two_sites

from mammostyle.cli.main import main
from mammostyle.imaging.write import write_png


def test_the_inventory_has_every_file_and_the_sheet_every_mask(tmp_path, capsys):
    root = tmp_path / "Site A (2021)"
    y, x = np.mgrid[:256, :192]
    breast = (0.6 + 0.05 * np.sin(x) * np.sin(y)) * (np.hypot(y - 128, x) < 110)
    write_png(root / "=left.png", breast)
    write_png(root / "right.png", breast[:, ::-1])
    (root / "cut.png").write_bytes((root / "right.png").read_bytes()[:200])
    (root / "labels.csv").write_text(
        "file,person,scanner\n=left.png,007,A\nright.png,008,B\ncut.png,009,B\n"
    )
    before = sorted(root.iterdir())
    sizes = ["data=paper", "data.patch_size=64", "data.stride=64", "workers=1"]
    main(["inspect", f"source.root={root}", f"output_dir={tmp_path / 'out'}", *sizes])

    inventory = pd.read_csv(tmp_path / "out/inventory.csv", dtype=str).set_index("file")
    assert inventory.status.to_dict() == {
        "'=left.png": "used",
        "cut.png": "skipped",
        "right.png": "used",
    }
    # Two 64 px squares fit into a half-disc of radius 110, whichever way it faces.
    assert list(inventory.patches.dropna()) == ["2", "2"]
    assert list(inventory.person.dropna()) == ["007", "008"]
    printed = capsys.readouterr()
    assert "A: 1\n  B: 1" in printed.out
    assert "mixture of scanners" in printed.err
    assert "1 skipped" in printed.err
    assert "1 image(s): source.where.scanner=B" in printed.out
    page = Page.of(tmp_path / "out/inventory.html")
    for expected in ("2 images used", "is a mixture", "1 cut.png", "2 patches =left.png"):
        assert expected in page.text
    assert sorted(root.iterdir()) == before

    sheet = np.array(Image.open(tmp_path / "out/contact_sheet.png")).astype(int)
    outline = (sheet == (255, 170, 0)).all(axis=2)[:320]
    # Thumbnails are 240 px wide, in cells of 326; the second breast lies against the right edge.
    assert outline[:, :140].any()
    assert not outline[:, 145:420].any()
    assert outline[:, 425:566].any()


def test_the_where_that_is_given_for_two_looks_keeps_one_of_them(tmp_path, capsys):
    keys = [f"source.root={two_sites(tmp_path / 'A', 'Ward 1, east')}", "data=paper", "workers=1"]
    keys.append("source.infer_person=false")
    main(["inspect", *keys, f"output_dir={tmp_path / 'all'}"])
    (_, where) = re.findall(r"  6 image\(s\): (.*where.*)", capsys.readouterr().out)
    looks = pd.read_csv(tmp_path / "all/inventory.csv").groupby("look").file.agg(list)
    assert sorted(len({file.split("/")[0] for file in files}) for files in looks) == [1, 1]

    main(["inspect", *keys, *shlex.split(where), f"output_dir={tmp_path / 'part'}"])
    assert "mixture" not in capsys.readouterr().out
    assert (
        list(pd.read_csv(tmp_path / "part/inventory.csv").query("status == 'used'").file)
        == looks[2]
    )
