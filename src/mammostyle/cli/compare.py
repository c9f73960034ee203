"""`mammostyle compare`"""

import logging
from dataclasses import dataclass
from pathlib import Path

from mammostyle.cli.config import Request
from mammostyle.cli.outputs import check_unused
from mammostyle.errors import UserError
from mammostyle.report.comparison.grouping import group_runs
from mammostyle.report.comparison.runs import find_runs
from mammostyle.report.comparison.writing import write_comparison
from mammostyle.settings import parse

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Keys:
    runs: Path | None
    output_dir: Path


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    if keys.runs is None:
        raise UserError("runs is missing. Give runs=DIR, a folder that holds finished runs.")
    check_unused(keys.output_dir, results=[])
    print(write_comparison(group_runs(find_runs(keys.runs)), keys.output_dir), end="")
    log.info("The tables and plots are in %s", keys.output_dir.resolve())
