"""Rows of multiple choice in a data set whose other rows have short answers."""

import re

from forgerl_envs.data.description import Description
from forgerl_envs.data.judges.choice import ChoiceJudge
from forgerl_envs.data.judges.judge import Row
from forgerl_envs.data.judges.options import has_options, options_in
from forgerl_envs.data.table import Problem

_LETTER = re.compile(r"\$?(?:\\text(?:bf)?\{)?\(?([A-Z])\)?\}?\$?")
_READER = ChoiceJudge(Description(source=""), ())


def with_options(row: Row, settings: Description) -> Row:
    """Adds options from columns to the prompt, with a letter as answer, unless `judge` is set."""
    if not has_options(row) or settings.judge:
        return row
    problem = ChoiceJudge(settings, [row]).prepare(row)
    fields = {**row.fields, "answer": problem.reference[0]}
    columns = {**row.columns, "answer": ("answer",)}
    return row._replace(prompt=problem.prompt, fields=fields, columns=columns)


def picked_option(prompt: str, reference: str, reply: str) -> str | None:
    """The option that a reply picks, where `reference` is the letter of one in the prompt.

    The right one comes back as `reference` spells it.
    """
    letter = _LETTER.fullmatch(reference)
    if not letter or not (options := options_in(prompt)) or letter[1] not in options.labels:
        return None
    picked = _READER.read(Problem(prompt, [letter[1], options.texts]), reply)
    return reference if picked == letter[1] else picked
