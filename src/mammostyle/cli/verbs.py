"""Call a verb's workflow, and print its result."""

import logging
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from mammostyle.config.request import Request
from mammostyle.config.verbs import Workflow, resolve
from mammostyle.errors import UserError
from mammostyle.training.launcher import WARNINGS, Stopped, leave

log = logging.getLogger(__name__)


def run(verb: str, arguments: Sequence[str], conf: Path | None) -> None:
    """Each workflow is imported only once its request has composed, since torch takes seconds."""
    request = Request.parse(verb, arguments, conf)
    if request.show_config:
        print(request.yaml(), end="")
    elif request.sweeper:
        from mammostyle.config.sweep import sweep

        ranking, failure = sweep(request)
        print(ranking)
        if failure:
            raise UserError(failure)
    else:
        _call(request, *resolve(request))


def _call(request: Request, workflow: Workflow, settings: Any) -> None:
    is_first = request.verb not in ("train", "doctor") or settings.trainer.is_first
    if request.verb == "train" and "SLURM_JOB_ID" in os.environ:
        # Before and after training there is nothing to save, but the job must still be requeued.
        for number in WARNINGS:
            signal.signal(number, leave if is_first else signal.SIG_IGN)
    try:
        result = workflow(settings)
    except Stopped as stop:
        leave(stop.number)
    except KeyboardInterrupt:
        if request.verb == "translate":
            log.info("To carry on: %s", request.command(settings.output_dir))
        raise
    if hasattr(result, "serve"):
        with result.serve() as (address, run_server):
            print(address, flush=True)
            run_server()
    elif is_first:
        for table in result.tables():
            Console(highlight=False).print(table)
        print(result.footer())
