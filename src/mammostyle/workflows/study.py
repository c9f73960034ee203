"""`study`"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from mammostyle.atomic import atomic_path
from mammostyle.datasets.reading import DomainSettings
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.settings import Config, flatten, plain
from mammostyle.study.analysis import analyse
from mammostyle.study.database import DATABASE, IMAGES, Study, create_database
from mammostyle.study.pool import Design, write_pool
from mammostyle.study.questionnaire import DEFAULT_QUESTIONNAIRE, read_questionnaire
from mammostyle.study.randomisation import KINDS
from mammostyle.workflows.claim import claim, claiming
from mammostyle.workflows.inputs import read_and_report
from mammostyle.workflows.results import Result

log = logging.getLogger(__name__)

# Answers given under different values of these could not be pooled.
_DESIGN = ("real", "synthetic", "rounds", "max_images", "seed", "images")


@dataclass(frozen=True, kw_only=True)
class StudySettings(Design):
    """The keys of `study`."""

    action: Literal["serve", "analyse"]
    output_dir: Path
    data_dir: Path
    real: DomainSettings
    synthetic: DomainSettings
    survey_file: Path | None
    # An empty host would mean every network.
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=0, le=65_535)]
    workers: PositiveInt | None


@dataclass(frozen=True)
class StudyServer:
    """A study that is about to be served."""

    keys: StudySettings
    begun: Study | None

    @contextmanager
    def serve(self) -> Iterator[tuple[str, Callable[[], None]]]:
        """Yield the readers' address, and a function that serves them until it is interrupted."""
        try:
            from mammostyle.study.server import address, build_server, is_local, listen
        except ModuleNotFoundError as error:
            raise UserError(f"{error}. The server is an extra: pip install '.[study]'.") from None
        host = self.keys.host
        # The port is claimed first, since preparing the images may take minutes.
        with listen(host, self.keys.port) as listener:
            begun = self.begun or create(self.keys)
            server = build_server(begun)
            sizes = Counter(stimulus.kind for stimulus in begun.stimuli)
            readers, answers = begun.results()
            log.info(
                "%s: %d real and %d synthetic images, %d rounds; %d answers of %d readers so far",
                *(begun.folder, sizes["real"], sizes["synthetic"], begun.rounds),
                *(len(answers), len(readers)),
            )
            for note in begun.notes:
                log.warning("%s", note)
            if not is_local(listener):
                log.warning("host=%s sends the images over the network, unencrypted.", host)
            log.info("Ctrl-C stops the server and loses nothing. Readers open:")
            yield address(listener, begun), lambda: server.run([listener])


def study(keys: StudySettings) -> StudyServer | Result:
    """Make a reader study or carry on with it, or analyse its answers."""
    begun = Study(keys.output_dir) if (keys.output_dir / DATABASE).exists() else None
    if begun:
        _check_same_design(begun, keys)
    if keys.action == "serve":
        return StudyServer(keys, begun)
    if not begun:
        raise UserError(f"output_dir={keys.output_dir} holds no {DATABASE}. Name a study's folder.")
    folder = keys.output_dir / "results"
    with claim("study", keys):
        text = analyse(begun, folder)
    log.info("The tables are in %s", folder)
    return Result(folder, text.splitlines())


@claiming("study", [DATABASE, IMAGES, "results"])
def create(keys: StudySettings) -> Study:
    """Choose and prepare the images, and write the database."""
    questionnaire = read_questionnaire(keys.survey_file or DEFAULT_QUESTIONNAIRE)
    sets = {kind: _records(keys, kind) for kind in KINDS}
    with (
        atomic_path(keys.output_dir / DATABASE) as database,
        atomic_path(keys.output_dir / IMAGES) as images,
    ):
        pool = write_pool(sets, keys, images, keys.workers or -1)
        create_database(database, _design(keys), questionnaire, pool.stimuli, pool.notes)
    return Study(keys.output_dir)


def _records(keys: StudySettings, kind: str) -> tuple[Record, ...]:
    given = keys.real if kind == "real" else keys.synthetic
    if given.root is None:
        raise UserError(
            f"{kind}.root is not set, and output_dir={keys.output_dir} holds no study to carry "
            "on. Give real.root=DIR and synthetic.root=DIR."
        )
    if given.mask:
        raise UserError(f"{kind}.mask would tell the sets apart. Set images.mask={given.mask}.")
    return read_and_report(given, given.root, kind, cache=None).records


def _design(keys: StudySettings) -> Config:
    return {key: plain(getattr(keys, key)) for key in _DESIGN}


def _check_same_design(begun: Study, keys: StudySettings) -> None:
    defaults = dict.fromkeys(KINDS, plain(DomainSettings()))
    stored = dict(flatten(defaults)) | dict(flatten(begun.settings))
    changes = [
        f"{key}={value} (it has {stored.get(key)})"
        for key, value in flatten(_design(keys))
        if value != stored.get(key) and (key in stored or ".where" in key)
    ]
    if keys.survey_file and read_questionnaire(keys.survey_file) != begun.survey:
        changes.append(f"the questions in {keys.survey_file}")
    if changes:
        raise UserError(
            f"output_dir={begun.folder} holds a study, which cannot change to "
            f"{', '.join(changes)}. Leave that out to carry on, or name another output_dir."
        )
