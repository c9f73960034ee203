"""A study's answers as tables, and as a few lines for the terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mammostyle.atomic import write_text
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.errors import UserError
from mammostyle.study.accuracy import ALPHA, exact, holm, pooled
from mammostyle.study.database import Answer, Study
from mammostyle.study.questionnaire import Questionnaire, one_line

Row = dict[str, Any]
Replies = Mapping[int, Mapping[str, str]]


def analyse(study: Study, folder: Path) -> str:
    """Write answers.csv, readers.csv, groups.csv and summary.txt, and return the summary."""
    replies, answers = study.results()
    if not answers:
        raise UserError(f"output_dir={study.folder}: nobody has answered a round yet.")
    tables = {
        "answers": [_answer_row(answer) for answer in answers],
        "readers": _reader_rows(replies, answers, study.rounds),
        "groups": _group_rows(replies, answers, study.survey),
    }
    for name, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows for column in row))
        # Without a byte-order mark, Excel reads UTF-8 in the system's code page.
        write_csv(folder / f"{name}.csv", rows, columns, encoding="utf-8-sig")
    summary = _summary(tables["groups"], tables["readers"], answers, study.notes)
    write_text(folder / "summary.txt", summary)
    return summary


def _answer_row(answer: Answer) -> Row:
    return {
        "reader": answer.reader,
        "round": answer.round,
        "real_file": answer.real.file,
        "synthetic_file": answer.synthetic.file,
        "real_person": answer.real.person,
        "synthetic_person": answer.synthetic.person,
        "real_side": answer.real_side,
        "chosen_side": answer.chosen_side,
        "correct": int(answer.correct),
        "seconds": round(answer.answered_at - answer.shown_at, 1),
        "answered_at": datetime.fromtimestamp(answer.answered_at, UTC).isoformat("T", "seconds"),
    }


def _counts(answers: Sequence[Answer]) -> Row:
    correct = sum(answer.correct for answer in answers)
    interval = exact(correct, len(answers)) if answers else None
    return {
        "answers": len(answers),
        "correct": correct,
        "accuracy": correct / len(answers) if answers else None,
        "exact_low": interval and interval.low,
        "exact_high": interval and interval.high,
    }


def _reader_rows(replies: Replies, answers: Sequence[Answer], rounds: int) -> list[Row]:
    by_reader = defaultdict(list)
    for answer in answers:
        by_reader[answer.reader].append(answer)
    rows = []
    for reader, replied in replies.items():
        counts = _counts(by_reader[reader])
        p = exact(counts["correct"], counts["answers"]).p if counts["answers"] else None
        rows.append(
            {"reader": reader, "finished": int(counts["answers"] == rounds)}
            | counts
            | {"p": p, "p_holm": None}
            | {f"survey_{name}": reply for name, reply in replied.items()}
        )
    _adjust(rows)
    return rows


def _group_rows(
    replies: Replies, answers: Sequence[Answer], questionnaire: Questionnaire
) -> list[Row]:
    """All readers, which is the study's one main test, and then each choice of each question."""
    groups = [
        _group_row(name, one_line(choice), theirs)
        for name, question in questionnaire.items()
        for choice in question.choices
        if (theirs := [each for each in answers if replies[each.reader][name] == choice])
    ]
    _adjust(groups)
    return [_group_row("", "All readers", answers), *groups]


def _group_row(question: str, group: str, answers: Sequence[Answer]) -> Row:
    readers = [answer.reader for answer in answers]
    people = [[a.real.person for a in answers], [a.synthetic.person for a in answers]]
    inference = pooled([answer.correct for answer in answers], [readers, *people])
    return {
        "question": question,
        "group": group,
        "readers": len(set(readers)),
        **_counts(answers),
        "pooled_low": inference and inference.low,
        "pooled_high": inference and inference.high,
        "p": inference and inference.p,
        "p_holm": None,
    }


def _adjust(family: Sequence[Row]) -> None:
    tested = [row for row in family if row["p"] is not None]
    for row, p in zip(tested, holm([row["p"] for row in tested]), strict=True):
        row["p_holm"] = p


def _summary(
    groups: Sequence[Row], readers: Sequence[Row], answers: Sequence[Answer], notes: Sequence[str]
) -> str:
    names = [": ".join(filter(None, (row["question"], row["group"]))) for row in groups]
    width = max(map(len, names))
    lines = [f"{'':{width}}  readers    correct  accuracy  95% interval       p"]
    for name, row in zip(names, groups, strict=True):
        line = f"{name:{width}}  {row['readers']:7}  {row['correct']:4}/{row['answers']:<4}"
        line += f"  {row['accuracy']:8.1%}"
        if (p := row["p_holm"] or row["p"]) is not None:
            interval = f"{row['pooled_low']:.0%} to {row['pooled_high']:.0%}"
            line += f"  {interval:>12}  {'<0.001' if p < 0.001 else f'{p:.3f}':>6}"
        lines.append(line)
    unfinished = sum(not row["finished"] for row in readers)
    left = sum(answer.chosen_side == "left" for answer in answers) / len(answers)
    lines += [
        "",
        _conclusion(groups[0]),
        "Intervals allow for repeated readers and images. Groups' p-values are Holm-adjusted.",
        f"{unfinished} of {len(readers)} enrolled readers did not finish; their answers count. "
        f"The left image was chosen in {left:.0%} of answers.",
        *(f"Note: {note}" for note in notes),
    ]
    return "\n".join(lines) + "\n"


def _conclusion(everyone: Row) -> str:
    if everyone["p"] is None:
        return "There are too few readers to pool. readers.csv has each one's own interval."
    if everyone["p"] >= ALPHA:
        return (
            "Readers were not shown to differ from guessing. That does not make the images "
            f"indistinguishable: an accuracy of up to {everyone['pooled_high']:.0%} fits the data."
        )
    if everyone["accuracy"] > 0.5:
        return "Readers found the real image more often than guessing would."
    return "Readers took the synthetic image for real more often than not, so the sets differ."
