"""The questions that sort readers into groups."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import ConfigDict, Field, with_config

from mammostyle.errors import UserError
from mammostyle.settings import parse

DEFAULT_QUESTIONNAIRE = Path(__file__).with_name("survey.yaml")
MAX_QUESTIONS = 30
MAX_TEXT = 200
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Question:
    """One of `choices` must be picked. Without any, the reply is optional free text."""

    question: _Text
    choices: tuple[_Text, ...] = ()


Questionnaire = Mapping[str, Question]


class _SurveyLoader(yaml.BaseLoader):
    """Keeps `No` and `10` as text, and refuses a repeated key, which would replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.YAMLError(
                    f"line {key.start_mark.line + 1} repeats the name {key.value!r}. Change one."
                )
            seen.add(key.value)
        return mapping


def read_questionnaire(path: Path) -> Questionnaire:
    """The questions of a YAML file, by name. One that readers could not answer is refused."""
    try:
        written = yaml.load(path.read_text(encoding="utf-8-sig"), _SurveyLoader)
    except (OSError, UnicodeDecodeError, yaml.YAMLError) as error:
        raise UserError(f"survey_file={path} cannot be read as UTF-8 YAML: {error}") from None
    if not isinstance(written, dict) or len(written) > MAX_QUESTIONS:
        raise UserError(
            f"survey_file={path} must map up to {MAX_QUESTIONS} names to a question and its "
            f"choices, as {DEFAULT_QUESTIONNAIRE} does."
        )
    questionnaire = {
        name: parse(Question, each, f"{path}: {name}") for name, each in written.items()
    }
    for name, each in questionnaire.items():
        shown = [one_line(text) for text in (name, each.question, *each.choices)]
        if any(not 0 < len(text) <= MAX_TEXT or _CONTROLS.search(text) for text in shown):
            raise UserError(
                f"{path}: {name!r} needs 1 to {MAX_TEXT} printable characters in its name, its "
                "question and each choice."
            )
        if len(set(shown[2:])) < len(each.choices):
            raise UserError(f"{path}: {name} lists a choice twice. Remove one.")
    return questionnaire


def one_line(text: str) -> str:
    """`text` as a browser shows it, with one space for each run of spaces and line breaks."""
    return " ".join(text.split())


def checked_replies(questionnaire: Questionnaire, replies: Mapping[str, str]) -> dict[str, str]:
    """A reply to every question, with free text on one line."""
    checked = {}
    for name, each in questionnaire.items():
        reply = replies.get(name, "")
        if each.choices and reply not in each.choices:
            raise UserError(f"Please choose an answer to: {each.question}")
        if len(reply) > MAX_TEXT:
            raise UserError(f"Please use at most {MAX_TEXT} characters for: {each.question}")
        checked[name] = reply if each.choices else _CONTROLS.sub(" ", reply).strip()
    return checked
