"""`mammostyle study`"""

import logging
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from mammostyle.atomic import atomic_path
from mammostyle.cli.config import Config, Request, anchored, flatten
from mammostyle.cli.outputs import check_unused
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.settings import parse
from mammostyle.study.analysis import analyse
from mammostyle.study.database import DATABASE, IMAGES, Study, create_database
from mammostyle.study.dealing import KINDS
from mammostyle.study.pool import Design, write_pool
from mammostyle.study.survey import DEFAULT_SURVEY, read_survey

log = logging.getLogger(__name__)

# Answers given under different values of these could not be pooled.
_DESIGN = ("real", "synthetic", "rounds", "max_images", "seed", "images")


@dataclass(frozen=True, kw_only=True)
class _Set(Reading):
    layout: str
    root: Path | None
    where: dict[str, Any]
    mask: str | None


@dataclass(frozen=True)
class _Keys:
    action: Literal["serve", "analyse"]
    output_dir: Path
    real: _Set
    synthetic: _Set
    survey_file: Path | None
    # An empty host would mean every network.
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=0, le=65_535)]
    workers: PositiveInt | None


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    study = Study(keys.output_dir) if (keys.output_dir / DATABASE).exists() else None
    if study:
        _check_same_design(study, request, keys)
    if keys.action == "serve":
        _serve(study, keys, request.config)
    elif study:
        print(analyse(study, keys.output_dir / "results"), end="")
        log.info("The tables are in %s", (keys.output_dir / "results").resolve())
    else:
        raise UserError(f"output_dir={keys.output_dir} holds no {DATABASE}. Name a study's folder.")


def _serve(study: Study | None, keys: _Keys, config: Config) -> None:
    try:
        from mammostyle.study.server import address, build_server, is_local, listen
    except ModuleNotFoundError as error:
        raise UserError(f"{error}. The server is an extra: pip install '.[study]'.") from None
    # The port is claimed first, since preparing the images may take minutes.
    with listen(keys.host, keys.port) as listener:
        study = study or _create(keys, config)
        server = build_server(study)
        sizes = Counter(stimulus.kind for stimulus in study.stimuli)
        readers, answers = study.results()
        log.info(
            "%s: %d real and %d synthetic images, %d rounds; %d answers of %d readers so far",
            *(study.folder, sizes["real"], sizes["synthetic"], study.rounds),
            *(len(answers), len(readers)),
        )
        for note in study.notes:
            log.warning("%s", note)
        if not is_local(listener):
            log.warning("host=%s sends the images over the network, unencrypted.", keys.host)
        log.info("Ctrl-C stops the server and loses nothing. Readers open:")
        print(address(listener, study), flush=True)
        server.run([listener])


def _create(keys: _Keys, config: Config) -> Study:
    check_unused(keys.output_dir, results=[IMAGES, "results"])
    design = parse(Design, config)
    survey = read_survey(keys.survey_file or DEFAULT_SURVEY)
    sets = {kind: _records(keys, kind) for kind in KINDS}
    with (
        atomic_path(keys.output_dir / DATABASE) as database,
        atomic_path(keys.output_dir / IMAGES) as images,
    ):
        pool = write_pool(sets, design, images, keys.workers or -1)
        create_database(database, _design(config), survey, pool.stimuli, pool.notes)
    return Study(keys.output_dir)


def _records(keys: _Keys, kind: str) -> tuple[Record, ...]:
    given = keys.real if kind == "real" else keys.synthetic
    if given.root is None:
        raise UserError(
            f"{kind}.root is not set, and output_dir={keys.output_dir} holds no study to carry "
            "on. Give real.root=DIR and synthetic.root=DIR."
        )
    if given.mask:
        raise UserError(f"{kind}.mask would tell the sets apart. Set images.mask={given.mask}.")
    if keys.output_dir.resolve().is_relative_to(given.root.resolve()):
        raise UserError(
            f"output_dir={keys.output_dir} lies inside {kind}.root={given.root}, and input "
            "folders are never written to. Set output_dir to a folder outside it."
        )
    domain = read_domain(given.layout, given.root, where=given.where, reading=given, key=kind)
    log.info("%s: %d images in %s", kind, len(domain.records), given.root)
    for reason, count in Counter(each.reason for each in domain.skipped).most_common():
        log.info("  %d skipped: %s", count, reason)
    return domain.records


def _design(config: Config) -> Config:
    return anchored({key: config[key] for key in _DESIGN})


def _check_same_design(study: Study, request: Request, keys: _Keys) -> None:
    """Keys that the user does not name are the stored study's."""
    stored = dict(flatten(dict.fromkeys(KINDS, asdict(Reading())))) | dict(flatten(study.settings))
    named = tuple(f"{name.removeprefix('domain@')}." for name in request.named)
    changes = [
        f"{key}={value} (it has {stored.get(key)})"
        for key, value in flatten(_design(request.config))
        if value != stored.get(key) and f"{key}.".startswith(named)
    ]
    if keys.survey_file and read_survey(keys.survey_file) != study.survey:
        changes.append(f"the questions in {keys.survey_file}")
    if changes:
        raise UserError(
            f"output_dir={study.folder} holds a study, which cannot change to "
            f"{', '.join(changes)}. Leave that out to carry on, or name another output_dir."
        )
