"""The same as `mammostyle train`, with the configs of this checkout."""

import sys
from pathlib import Path

from mammostyle.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], conf=Path(__file__).resolve().parent / "conf")
