"""The judges, and which one a data set gets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse

from forgerl_envs.answers.maths import is_mathematical
from forgerl_envs.data.cells import BadRow
from forgerl_envs.data.description import Description, JudgeName
from forgerl_envs.data.judges.choice import ChoiceJudge
from forgerl_envs.data.judges.code import CodeJudge
from forgerl_envs.data.judges.judge import Judge, Row
from forgerl_envs.data.judges.options import has_options, options_in
from forgerl_envs.data.judges.short_answers import MathJudge, TextJudge, answers_of
from forgerl_envs.data.judges.unit_tests import has_tests
from forgerl_envs.data.judges.unjudged import NoJudge

__all__ = ["Judge", "Row", "choose_judge", "fitting"]

_JUDGES: Mapping[JudgeName, type[Judge]] = {
    judge.name: judge for judge in (MathJudge, TextJudge, ChoiceJudge, CodeJudge, NoJudge)
}


def choose_judge(sample: Sequence[Row], settings: Description) -> Judge:
    return _JUDGES[settings.judge or fitting(sample)](settings, sample)


def fitting(sample: Sequence[Row]) -> JudgeName:
    if any(map(has_tests, sample)):
        return "code"
    if sample and 2 * sum(map(has_options, sample)) >= len(sample):
        return "choice"
    rows = []
    for row in filterfalse(has_options, sample):
        with suppress(BadRow):
            rows.append((row, answers_of(row)[0]))
    letters = [row for row, answers in rows if len(answers[0].strip("().")) == 1]
    if 2 * sum(bool(options_in(row.prompt)) for row in letters) > len(rows):
        return "choice"
    mathematical = sum(len(answers) == 1 and is_mathematical(answers[0]) for _, answers in rows)
    return "math" if 2 * mathematical >= len(rows) else "text"
