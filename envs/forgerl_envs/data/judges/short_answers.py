"""Judges of a short final answer: by mathematical equality, or as exact text."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from forgerl_envs.answers import Answer, find_answer, maths, unwrap, word_in
from forgerl_envs.answers.explicit import fields_as_tags
from forgerl_envs.answers.maths.prose import PROSE, formula_in, says_the_same
from forgerl_envs.answers.reasoning import visible
from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.data.cells import BadRow, as_text
from forgerl_envs.data.judges.choice_rows import picked_option, with_options
from forgerl_envs.data.judges.judge import Judge, Judgement, Row, asks_for_json, verdict
from forgerl_envs.data.table import Problem

_MARKED = re.compile(r"####|\\boxed|<answer>")
_HASHED_NUMBER = re.compile(r"#### *([-\d.,]+)\Z")
_SHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?]|#+)")
_DECIMAL_COMMA = re.compile(
    r"[-−]?\d[\d.\s'’]*,\d+(?: ?[^\d\s,][^\d,]{0,8})?|-?[1-9]\d{0,2}(?:\.\d{3})+"
)
_COUNTED = re.compile(r"(-?\d[\d.,/]*) \([a-zA-Z][a-zA-Z ]+\)")
"""As ASDiv writes "9 (apples)"."""
_NOT_A_NUMBER = re.compile(
    r"(?i)(?P<missing>nan|n/a|null|-+)|(?P<negative>\([$£€]?\d+(?:\.\d+)?\)|[\d,.]+-)"
)
_DOUBTS = {
    "missing": "marks a missing value",
    "negative": "may be a negative number as accounts write it. Put the minus sign first",
}
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_EXCEL_DATE = re.compile(rf"\d\d?-{_MONTH}|{_MONTH}-\d\d")
_EXCEL_ROUNDED = re.compile(r"-?\d\.\d{5}E\+1[1-9]")
_LIST_FIELDS = ("target", "text", "aliases")
_MAX_CHARS = 2000


def answers_of(row: Row) -> tuple[list[str], str]:
    """The accepted answers and the worked solution. GSM8K keeps both in one column."""
    value, solution = row.get("answer"), row.solution
    if isinstance(value, dict):
        value = next((value[field] for field in _LIST_FIELDS if field in value), value)
    if isinstance(value, list):
        answers = [text for item in value if (text := as_text(item, "answer").strip())]
    else:
        text = (as_text(value, "answer") if "answer" in row.columns else solution).strip()
        counted = None if row.first_reading else _COUNTED.fullmatch(text)
        answers = [counted[1] if counted else text] if text else []
    if not answers:
        raise BadRow("its answer is empty")
    if _SHEET_ERROR.fullmatch(answers[0]):
        raise BadRow(f"its answer {quoted(answers[0])} is a spreadsheet's error")
    if len(answers) == 1 and (final := _final(answers[0], row)):
        return [final], solution or answers[0]
    return answers, solution if "answer" in row.columns else ""


def _final(text: str, row: Row) -> str | None:
    """The final answer of a text that shows its working. None if it is an answer as it stands."""
    if plain := _HASHED_NUMBER.search(text):
        return plain[1]
    marked = _MARKED.search(text)
    if not marked and not ("answer" not in row.columns and len(text.split()) > 3):
        return None
    found = find_answer(text, first_rules=row.first_reading)
    if marked and not (found and found.explicit):
        raise BadRow(f"no final answer can be read after its {quoted(marked[0])}")
    return found.text if found and found.explicit else None


def _says_how(prompt: str) -> bool:
    return bool(_MARKED.search(prompt)) or asks_for_json(prompt)


def _tagged(reply: str) -> str:
    """A JSON field `answer`, or else `result`, is an explicit answer."""
    text = visible(reply)
    tagged = fields_as_tags(text, ("answer",))
    if tagged == text and (tagged := fields_as_tags(text, ("result",))) != text:
        return tagged.replace("result>", "answer>")
    return tagged


class MathJudge(Judge):
    name = "math"
    description = "judged by mathematical equality"

    def prepare(self, row: Row) -> Problem:
        row = with_options(row, self.settings)
        (answer, *others), solution = answers_of(row)
        suspect = answer if row.from_sheet and not row.first_reading else ""
        if _EXCEL_ROUNDED.fullmatch(suspect):
            advice = "Format the column as text, and write all its digits or a small `e`"
            raise BadRow(f"its answer {quoted(answer)} looks as if Excel had rounded it. {advice}")
        if isinstance(row.get("answer"), date | time) or _EXCEL_DATE.fullmatch(suspect):
            advice = "Excel makes one of 1/2. Format the column as text, or set `judge: text`"
            raise BadRow(f"its answer {quoted(answer)} is a date, among numbers. {advice}")
        if others:
            advice = "Write it as text, such as (1, 2), or set `judge: text` for alternatives"
            raise BadRow(f"its answer is a list. {advice}")
        if doubt := _NOT_A_NUMBER.fullmatch(answer):
            raise BadRow(f"its answer {quoted(answer)} {_DOUBTS[str(doubt.lastgroup)]}")
        checked = row.comma_decimals and (answer[-1].isdecimal() or not row.first_reading)
        if checked and _DECIMAL_COMMA.fullmatch(answer):
            advice = "Write 2.5 for a decimal, 2500 for thousands and 2, 5 for a list"
            raise BadRow(f"its answer {quoted(answer)} can be read as two numbers. {advice}")
        if len(answer) > 60 and len(PROSE.findall(answer)) > 10:
            advice = "End it with `#### ANSWER`, or put the answer in \\boxed{}"
            raise BadRow(f"its answer is prose with no final answer marked. {advice}")
        return Problem(row.prompt, answer, solution)

    def agrees(self, problem: Problem, other: Problem) -> bool:
        pair = problem.reference, other.reference
        if all(answer.isascii() and answer.isdecimal() for answer in pair):
            return bool(pair[0].lstrip("0") == pair[1].lstrip("0")) or bool(self.settings.tolerance)
        return any(maths.equal(a, b, "", self.settings.tolerance) for a, b in (pair, pair[::-1]))

    def instruction(self, problem: Problem) -> str:
        return "" if _says_how(problem.prompt) else "Put your final answer in \\boxed{}."

    def read(self, problem: Problem, reply: str) -> str | None:
        if picked := picked_option(problem.prompt, problem.reference, reply):
            return picked
        answer = find_answer(_tagged(reply), restates=says_the_same, first_rules=self.first_rules)
        if answer is None:
            return None
        if not maths.is_mathematical(problem.reference):
            return _words(answer, problem.reference, problem.prompt)
        return formula_in(answer, problem.prompt)

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        answer, tolerance = self.read(problem, reply), self.settings.tolerance
        solved = answer and maths.equal(answer, problem.reference, problem.prompt, tolerance)
        return verdict(answer, bool(solved) and _has_underscores(reply, problem.reference))

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        return {"answer": problem.reference}

    def bare_answer(self, problem: Problem) -> str:
        return f"\\boxed{{{problem.reference}}}"


def _words(answer: Answer, reference: str, question: str) -> str | None:
    """A sentence is searched for its one word only where the reference is shorter than it."""
    longest = len(reference.split()) + 1
    if len(answer.text[:_MAX_CHARS].split()) <= longest:
        return answer.text
    found = word_in(answer, question) or answer.text
    is_prose = len(found[:_MAX_CHARS].split()) > longest and answer.text.endswith((".", "!", "?"))
    return None if is_prose and not answer.explicit else found


def _has_underscores(reply: str, reference: str) -> bool:
    """Those around a name such as `__init__` are part of it, though Markdown would drop them."""
    if not (reference.startswith("_") and reference.endswith("_")):
        return True
    answer = find_answer(_tagged(reply))
    return answer is not None and reference.casefold() in answer.text.replace("\\", "").casefold()


class TextJudge(Judge):
    name = "text"
    description = "judged as exact text"

    def prepare(self, row: Row) -> Problem:
        row = with_options(row, self.settings)
        return Problem(row.prompt, *answers_of(row))

    def agrees(self, problem: Problem, other: Problem) -> bool:
        return any(self._accepts(problem, answer) for answer in other.reference)

    def instruction(self, problem: Problem) -> str:
        return "" if _says_how(problem.prompt) else "Put your final answer in <answer></answer>."

    def read(self, problem: Problem, reply: str) -> str | None:
        if picked := picked_option(problem.prompt, problem.reference[0], reply):
            return picked
        is_json = any(reference.startswith(("{", "[")) for reference in problem.reference)
        answer = find_answer(reply if is_json else _tagged(reply), first_rules=self.first_rules)
        if answer is None or self._accepts(problem, answer.text):
            return answer and answer.text
        return _words(answer, min(problem.reference, key=len), problem.prompt)

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        answer = self.read(problem, reply)
        spelt = [one for one in problem.reference if _has_underscores(reply, one)]
        solved = (
            answer is not None
            and spelt
            and self._accepts(problem._replace(reference=spelt), answer)
        )
        return verdict(answer, bool(solved))

    def _accepts(self, problem: Problem, answer: str) -> bool:
        if len(answer) > 2 * max(map(len, problem.reference)) + _MAX_CHARS:
            return False
        return self._plain(answer) in map(self._plain, problem.reference)

    def _plain(self, text: str) -> str:
        text = unicodedata.normalize("NFC", " ".join(unwrap(text).replace("’", "'").split()))
        return text if self.settings.case_sensitive else text.casefold()

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        return {"answer": problem.reference[0]}

    def bare_answer(self, problem: Problem) -> str:
        return f"<answer>{problem.reference[0]}</answer>"
