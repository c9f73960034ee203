"""`study.sqlite`: the design, the readers and their answers."""

import json
import random
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.settings import parse
from mammostyle.study.questionnaire import Question, Questionnaire
from mammostyle.study.randomisation import Pair, Side, Stimulus, draw_pairs

DATABASE = "study.sqlite"
IMAGES = "images"
FORMAT = 1
_APPLICATION = int.from_bytes(b"MMST")
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # None is mistaken for another on a tablet.


@dataclass(frozen=True)
class Position:
    """How far a reader has come. `round` and its `token` are None after the last."""

    reader: int
    code: str
    """The reply to the question named `reader_code`, if the survey has one."""
    practised: bool
    round: int | None
    token: str | None


@dataclass(frozen=True)
class Answer:
    """One reader's choice in one round. Times are seconds since the epoch."""

    reader: int
    round: int
    real: Stimulus
    synthetic: Stimulus
    real_side: Side
    chosen_side: Side
    shown_at: float
    answered_at: float

    @property
    def correct(self) -> bool:
        """Whether the reader picked the real image."""
        return self.chosen_side == self.real_side


def create_database(
    path: Path,
    settings: Mapping[str, Any],
    survey: Questionnaire,
    stimuli: Sequence[Stimulus],
    notes: Sequence[str],
) -> None:
    """Write a new study's database. `settings` must hold `rounds`; the rest is for the record."""
    code = "".join(secrets.choice(_LETTERS) for _ in range(10))
    questions = {name: asdict(question) for name, question in survey.items()}
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute(f"PRAGMA application_id = {_APPLICATION}")
        sql.execute(f"PRAGMA user_version = {FORMAT}")
        sql.executescript(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        design = (code, *map(json.dumps, (settings, questions, notes)))
        sql.execute("INSERT INTO study VALUES (?, ?, ?, ?)", design)
        for each in stimuli:
            # A file name need not be valid Unicode.
            file = each.file.encode(errors="backslashreplace").decode()
            row = (each.number, each.kind, file, each.person)
            sql.execute("INSERT INTO images VALUES (?, ?, ?, ?)", row)


class Study:
    """The study in `folder`. Each method is one transaction, on disk before it returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder.resolve() / DATABASE
        # SQLite waits for a lock by sleeping and retrying, which can starve a thread.
        self._turn = threading.Lock()
        try:
            with self._transaction() as sql:
                self._check_format(sql)
                design = sql.execute("SELECT code, settings, survey, notes FROM study").fetchone()
                images = sql.execute("SELECT number, kind, file, person FROM images").fetchall()
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self._path} cannot be read ({error}). Restore a copy.") from None
        self.code: str = design[0]
        self.settings: dict[str, Any] = json.loads(design[1])
        self.survey: Questionnaire = {
            k: parse(Question, v) for k, v in json.loads(design[2]).items()
        }
        self.notes: list[str] = json.loads(design[3])
        self.stimuli = [Stimulus(*row) for row in images]
        self.rounds: int = self.settings["rounds"]

    def image(self, number: int) -> Path:
        """The PNG file of a stimulus."""
        return self.folder / IMAGES / f"{number}.png"

    def enrol(self, cookie: str, replies: Mapping[str, str]) -> None:
        """Deal the rounds of the reader for whom `cookie` stands, unless that is done already."""
        # Not from the study's seed, with which a reader could work out the sides.
        pairs = draw_pairs(self.stimuli, self.rounds, random.SystemRandom())
        with self._transaction("IMMEDIATE") as sql:
            known = "SELECT 1 FROM readers WHERE cookie_hash = ?"
            if sql.execute(known, (digest(cookie),)).fetchone():
                return
            reader = sql.execute(
                "INSERT INTO readers (cookie_hash, replies, enrolled_at) VALUES (?, ?, ?)",
                (digest(cookie), json.dumps(replies), time.time()),
            ).lastrowid
            sql.executemany(
                "INSERT INTO rounds (reader, number, token, real, synthetic, real_side) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                [(reader, n, secrets.token_hex(16), *astuple(p)) for n, p in enumerate(pairs, 1)],
            )

    def position(self, cookie: str) -> Position | None:
        """How far the reader with this cookie has come; None for an unknown cookie."""
        with self._transaction() as sql:
            row = sql.execute(
                "SELECT readers.number, replies, practised_at, rounds.number, token FROM readers "
                "LEFT JOIN rounds ON reader = readers.number AND chosen_side IS NULL "
                "WHERE cookie_hash = ? ORDER BY rounds.number LIMIT 1",
                (digest(cookie),),
            ).fetchone()
        if row is None:
            return None
        reader, replies, practised_at, *current = row
        code = json.loads(replies).get("reader_code", "")
        return Position(reader, code, practised_at is not None, *current)

    def finish_tutorial(self, reader: int) -> None:
        """Record when the reader first finished the tutorial."""
        with self._transaction("IMMEDIATE") as sql:
            sql.execute(
                "UPDATE readers SET practised_at = coalesce(practised_at, ?) WHERE number = ?",
                (time.time(), reader),
            )

    def show(self, token: str) -> Pair:
        """A round's pair. Its clock starts the first time."""
        with self._transaction("IMMEDIATE") as sql:
            sql.execute(
                "UPDATE rounds SET shown_at = ? WHERE token = ? AND shown_at IS NULL",
                (time.time(), token),
            )
            query = "SELECT real, synthetic, real_side FROM rounds WHERE token = ?"
            return Pair(*sql.execute(query, (token,)).fetchone())

    def answer(self, reader: int, token: str, side: Side) -> Side | None:
        """Store the first answer to a pair that this reader was shown; return the one stored."""
        with self._transaction("IMMEDIATE") as sql:
            sql.execute(
                "UPDATE rounds SET chosen_side = ?, answered_at = ? WHERE token = ? "
                "AND reader = ? AND shown_at IS NOT NULL AND chosen_side IS NULL",
                (side, time.time(), token, reader),
            )
            query = "SELECT chosen_side FROM rounds WHERE token = ? AND reader = ?"
            stored = sql.execute(query, (token, reader)).fetchone()
        return stored[0] if stored else None

    def results(self) -> tuple[dict[int, dict[str, str]], list[Answer]]:
        """Each reader's replies to the survey, and all answers, as of one moment."""
        with self._transaction() as sql:
            readers = sql.execute("SELECT number, replies FROM readers ORDER BY number").fetchall()
            rounds = sql.execute(
                "SELECT reader, number, real, synthetic, real_side, chosen_side, shown_at, "
                "answered_at FROM rounds WHERE chosen_side IS NOT NULL ORDER BY reader, number"
            ).fetchall()
        images = {stimulus.number: stimulus for stimulus in self.stimuli}
        answers = [
            Answer(reader, number, images[real], images[synthetic], *rest)
            for reader, number, real, synthetic, *rest in rounds
        ]
        return {number: json.loads(replies) for number, replies in readers}, answers

    def _check_format(self, sql: sqlite3.Connection) -> None:
        if sql.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise UserError(f"{self._path} is not a reader study. Name another output_dir.")
        if (found := sql.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise UserError(
                f"{self._path} has format {found}, and this release reads up to {FORMAT}. "
                "Update mammostyle."
            )

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        # With the default journal and not a write-ahead log, the one file is the whole record.
        address = f"{self._path.as_uri()}?mode=rw"
        with self._turn, closing(sqlite3.connect(address, timeout=30, uri=True)) as sql, sql:
            sql.execute(f"BEGIN {mode}")
            yield sql
