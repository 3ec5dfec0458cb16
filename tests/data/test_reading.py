"""No part of a question is dropped, and no answer is misread."""

import datetime
import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from forgerl_envs.audit import AuditFailure
from forgerl_envs.core.errors import RequestError
from forgerl_envs.data import load_dataset
from forgerl_envs.data.reading import SAMPLE_ROWS
from forgerl_envs.records.replay import read_record, replay
from support import run_forgerl

FOLDER = Path(__file__).with_name("files")
CASES = json.loads((FOLDER / "expected.json").read_text("utf-8"))["cases"]
REFUSALS = {
    "choices_are_numbers.jsonl": "ambiguous.*'3' by `index_from_0`.*`answer_form`",
    "choices_from_one.jsonl": "'milk' by `index_from_0`, or 'tin' by `index_from_1`",
    "decimal_commas.tsv": "line 2: its answer '2,5' can be read as two numbers",
}


def sums(count, start=0):
    return [{"question": f"What is {n} + 1?", "answer": n + 1} for n in range(start, start + count)]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_sample_file_is_read_rightly_or_refused_with_its_cause(start, wins, case):
    source = f"mine={FOLDER / case['file']}"
    if cause := REFUSALS.get(case["file"]):
        assert case["may_be_refused"]
        with pytest.raises(RequestError, match=cause):
            load_dataset(source)
        return
    size = sum(load_dataset(source).describe().rows.values())
    assert all(text in start().view.prompt for text in case["shows"])
    assert wins(f"<answer>{case['right']}</answer>")
    assert not wins(f"<answer>{case['wrong']}</answer>")
    assert size == case.get("rows", size)


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"story": "Ann has 2.", "question": "How many?"}, "Ann has 2.\n\nHow many?"),
        ({"problem": "Ann has 2.", "question": "How many?"}, "Ann has 2.\n\nHow many?"),
        ({"prompt": "Count.", "question": "Ann, Bo"}, "Count.\n\nAnn, Bo"),
        ({"task": "add", "input": "add 1 and 1"}, "add\n\nadd 1 and 1"),
        ({"question": "1 + 1?", "problem": "1 + 1?"}, "1 + 1?"),
        ({"question": "1 + 1?", "text": "Q: 1 + 1? A: 2"}, "1 + 1?"),
        ({"prompt": "Be brief. 1 + 1?", "question": "1 + 1?"}, "Be brief. 1 + 1?"),
        ({"question": "1 + 1?", "code": "print(1 + 1)", "task": "sums"}, "1 + 1?"),
        ({"question": "1 + 1?", "image": None}, "1 + 1?"),
    ],
)
def test_all_of_a_question_is_shown_once_and_nothing_of_its_solution(load, start, fields, shown):
    load([{**fields, "answer": 2}])
    assert start().view.prompt.rpartition("\n\n")[0] == shown


def test_a_question_with_an_image_is_refused_until_its_text_is_named(load, wins):
    rows = [{"question": "How many cats?", "image": "cats.png", "answer": 2}]
    with pytest.raises(RequestError, match="line 1: its image cannot be shown"):
        load(rows)
    load(rows, columns={"prompt": "question"})
    assert wins("2")


def test_fields_that_first_appear_after_the_sample_are_shown_or_listed(load, start, wins):
    late = [
        {"context": "Ann has 7 pens.", "question": "How many?", "answer": 7, "note": "new"},
        {"question": "Which is red?", "choices": ["sky", "blood"], "answer": "B"},
    ]
    dataset = load([*sums(SAMPLE_ROWS), *late])
    assert start(SAMPLE_ROWS).view.prompt.startswith("Ann has 7 pens.\n\nHow many?")
    assert "A. sky\nB. blood" in start(SAMPLE_ROWS + 1).view.prompt
    assert [wins(f"\\boxed{{{r}}}", SAMPLE_ROWS + 1) for r in ("B", "blood", "A")] == [1, 1, 0]
    assert "Unused columns: note." in dataset.preview


def test_a_column_that_is_empty_in_the_sample_is_shown(load, start):
    lines = [f",What is {n} + 1?,{n + 1}\n" for n in range(SAMPLE_ROWS)]
    load("".join(["passage,question,answer\n", *lines, "Ann has 7.,How many?,7\n"]), "a.csv")
    assert start(SAMPLE_ROWS).view.prompt.startswith("Ann has 7.\n\nHow many?")


def test_one_prompt_with_different_answers_names_the_column_that_was_missed(load, start):
    pair = [
        {"id": n, "facts": f"Ann has {n}.", "question": "How many?", "answer": n} for n in (2, 3)
    ]
    rows = [*sums(100), *pair]
    message = r"line 101 and .*line 102: 'How many\?'.* differ in 'facts'\..*\[facts, question\]"
    with pytest.raises(RequestError, match=message):
        load(rows)
    load(rows, columns={"prompt": ["facts", "question"]})
    assert start(101).view.prompt.startswith("Ann has 3.")


def test_a_few_rows_that_contradict_each_other_are_never_played(load, start):
    rows = [{**row, "id": n} for n, row in enumerate([*sums(100), {**sums(1)[0], "answer": 5}])]
    dataset = load(rows)
    assert sum(dataset.describe().rows.values()) == 99
    assert "Left out: 2 (another row has the same prompt" in dataset.preview
    with pytest.raises(RequestError, match="Row 100 of data/mine was left out"):
        start(100)
    with pytest.raises(RequestError, match="2 of 11 rows share a prompt"):
        load([*rows[:10], rows[-1]])


@pytest.mark.parametrize(
    "answers", [("1/2", "0.5"), (2, "2.0"), ("Paris", "paris."), (["NYC", "New York"], "New York")]
)
def test_copies_of_a_row_may_spell_its_answer_differently(load, answers):
    dataset = load([{"question": "Which?", "answer": answer} for answer in answers])
    assert sum(dataset.describe().rows.values()) == 2


@pytest.fixture
def leaky(tmp_path):
    write(tmp_path / "train.jsonl", sums(6))
    write(tmp_path / "dev.jsonl", sums(1, 4))
    write(tmp_path / "test.jsonl", [{"question": "what is  1 + 1?", "answer": 2}, *sums(1, 9)])
    return load_dataset(f"mine={tmp_path}")


def test_a_held_out_prompt_is_left_out_of_training(leaky, local):
    assert leaky.describe().rows == {"train": 4, "validation": 1, "test": 2}
    drawn = {local.reset("data/mine", seed=seed).view.info["row"] for seed in range(24)}
    assert drawn == {0, 2, 3, 5}
    record = read_record(local.play("data/mine", seed=1).record())
    assert local.run(replay(record, local.runner)).success


def test_records_from_before_rows_were_left_out_replay(leaky, local):
    lines = (FOLDER.parent / "leaky_records.jsonl").read_text().splitlines()
    ends = [local.run(replay(read_record(json.loads(line)), local.runner)) for line in lines]
    assert all(end.success for end in ends)
    assert sorted(end.view.info["row"] for end in ends) == list(range(6))


METALS = ["tin", "wood", "milk"]


@pytest.mark.parametrize(
    "fields",
    [
        {"options": "a ) wood , b ) tin , c ) milk", "correct": "b"},
        {"options": "['wood' 'tin' 'milk']", "answer": "Option B"},
        {"opa": "wood", "opb": "tin", "opc": "milk", "cop": "B"},
        {"choice1": "wood", "choice2": "tin", "choice3": "milk", "answer": 2},
        {"mc1_targets": {"choices": METALS, "labels": [1, 0, 0]}},
        {"mc1_targets": {"tin": 1, "wood": 0, "milk": 0}},
        {"Best Answer": "tin", "Correct Answers": "tin; Sn", "Incorrect Answers": "wood; milk"},
        {"correct_answer": "tin", "distractor1": "wood", "distractor2": "milk"},
        {"correct_answer": "tin", "incorrect_answers": METALS[1:]},
    ],
)
def test_options_are_shown_from_wherever_they_are_kept(load, start, wins, fields):
    load([{"question_stem": "Which is a metal?", **fields}])
    lines = start().view.prompt.splitlines()[2:5]
    assert sorted(line[3:] for line in lines) == sorted(METALS)
    assert [line[3:] for line in lines if wins(line[0])] == ["tin"]


@pytest.mark.parametrize(
    ("options", "answers"),
    [({"Erste": "tin", "Zweite": "wood"}, "AB"), ({"Auswahl": ["tin", "wood"]}, (0, 1))],
)
def test_answers_that_point_at_options_of_an_unknown_name_are_refused(load, wins, options, answers):
    questions = zip(("Which is a metal?", "Which burns?"), answers, strict=True)
    rows = [{"question": question, **options, "answer": one} for question, one in questions]
    with pytest.raises(RequestError, match=f"options that no prompt shows.*{min(options)}"):
        load(rows)
    load(rows, columns={"choices": list(options)})
    assert wins("tin", 0) and wins("wood", 1)
    assert load(rows, columns={"choices": None}).judge.name != "choice"


def test_a_right_answer_that_the_source_always_lists_first_gets_any_letter(load, wins):
    targets = {"choices": METALS, "labels": [1, 0, 0]}
    load([{"question": f"Metal {n}?", "mc1_targets": targets} for n in range(60)])
    assert all(10 < sum(wins(letter, row) for row in range(60)) < 30 for letter in "ABC")


@pytest.mark.parametrize(("form", "letter"), [("text", "B"), ("index_from_0", "C")])
def test_a_description_settles_an_ambiguous_answer(load, wins, form, letter):
    load([{"question": "Which?", "choices": [1, 2, 3], "answer": 2}], answer_form=form)
    assert [one for one in "ABC" if wins(one)] == [letter]


@pytest.mark.parametrize(
    ("line", "right", "wrong"),
    [
        ("Name a seat.,['Bern' 'Sion']", "Sion", "BernSion"),
        ("""Sort the words fig and ash.,"['ash', 'fig']\"""", "['ash', 'fig']", "ash"),
        ('Which interval?,"[1, 2]"', "[1, 2]", "1"),
        ('How many?,"1,250"', "1250", "1.25"),
        ("How many apples?,9 (apples)", "9", "8"),
        ('Which roots?,"3,5"\nHalf of 1?,\\frac12', "5, 3", "3.5"),
    ],
)
def test_a_cell_is_read_as_its_question_means_it(load, wins, line, right, wrong):
    load(f"question,answer\n{line}\n", "a.csv")
    assert wins(f"<answer>{right}</answer>") and not wins(f"<answer>{wrong}</answer>")


@pytest.mark.parametrize("judge", ["text", "math"])
@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("Answer: `__init__`", True),
        ("Answer: **__init__**", True),
        ("\\boxed{\\text{\\_\\_init\\_\\_}}", True),
        ("Answer: **init**", False),
        ("Answer: _init_", False),
        ("There is __init__, but\nAnswer: init", False),
    ],
)
def test_underscores_in_an_answer_are_no_markdown(load, wins, judge, reply, right):
    load([{"question": "Which method?", "answer": "__init__"}], judge=judge)
    assert wins(reply) is right


@pytest.mark.parametrize("last", ["Total,,13", ",TOTAL:,13", ",Sum,", "Total,2,13"])
def test_a_row_of_totals_is_no_problem(load, last):
    dataset = load(f"id,question,answer\n1,5 + 3?,8\n2,Total of 2 and 3?,5\n{last}\n", "a.csv")
    assert sum(dataset.describe().rows.values()) == 2
    assert "Left out: 1 (a row of totals). The first is a.csv, line 4." in dataset.preview


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("question", ["8 + 8 ÷ 2 + 2 =", "It costs £5. Two cost?", "Größe in m²?"])
def test_a_table_reads_alike_in_each_of_excels_encodings(load, start, encoding, question):
    load(f"question,answer\r\n{question},14\r\n".encode(encoding), "a.csv")
    assert start().view.prompt.startswith(f"{question}\n")


@pytest.mark.parametrize(
    ("question", "encoding"),
    [
        ("3 × 4 ÷ 3 =", "cp1252"),
        ("It is worth €18.", "utf-8"),
        ("<meta charset=windows-1252> é", "utf-8"),
        ("Größe?", "utf-16-be"),
        ("Größe?", "utf-32"),
        ("一箱有十二个鸡蛋。" * 500, "utf-16"),
    ],
    ids=range(6),
)
def test_a_tables_first_letter_outside_ascii_may_come_late(load, start, question, encoding):
    plain = "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(300))
    load(f"question,answer\n{plain}{question},4\n".encode(encoding), "a.csv")
    assert start(300).view.prompt.startswith(f"{question}\n")


@pytest.mark.parametrize(
    ("question", "encoding"),
    [
        ("Сколько будет два плюс два?", "cp1251"),
        ("Ile jabłek zostało w koszyku jeśli zjedzono pięć?", "cp1250"),
        ("りんごが三つあります。全部でいくつですか。", "cp932"),
        ("Ile było?", "cp1250"),
    ],
    ids=range(4),
)
def test_a_table_in_another_encoding_is_refused_until_it_is_named(load, start, question, encoding):
    content = f"question,answer\n{question},4\n".encode(encoding)
    with pytest.raises(RequestError, match="Save the file as UTF-8"):
        load(content, "a.csv")
    load(content, "a.csv", encoding=encoding)
    assert start().view.prompt.startswith(f"{question}\n")


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_a_table_in_two_encodings_is_refused(load, encodings):
    lines = map(str.encode, ("question,answer\nCafé?,4\n", "Crêpe?,5\n"), encodings)
    with pytest.raises(RequestError, match=r"UTF-8, and other lines are not|in two encodings"):
        load(b"".join(lines), "a.csv")


def test_utf_8_far_down_a_western_table_is_refused(load):
    western = "".join(f"Größe {n}?,4\n" for n in range(300))
    with pytest.raises(RequestError, match="line 302: this is UTF-8, and other lines are not"):
        load(f"question,answer\n{western}".encode("cp1252") + "Café?,5\n".encode(), "a.csv")


def test_a_description_names_the_encoding(load, start):
    content = "question,answer\nGröße?,4\n".encode("mac-roman")
    load('{"question": "Größe?", "answer": 4}'.encode("cp850"), encoding="cp850")
    assert start().view.prompt.startswith("Größe?")
    with pytest.raises(RequestError, match="line 2: this is not ascii text"):
        load(content, "a.csv", encoding="ascii")
    with pytest.raises(RequestError, match="no text encoding has that name"):
        load(content, "a.csv", encoding="zip")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("Half of 1?\t02-Jan", "'02-Jan' is a date"),
        ("What is 2^40?\t1.09951E+12", "as if Excel had rounded it"),
        ('"Two, said Ann. Plus 1?\t3\nInches in 5"\t5', "runs over whole rows"),
    ],
)
def test_a_cell_that_lost_its_meaning_in_a_table_is_refused(load, lines, cause):
    sound = 'question\tanswer\n"if 1:\n\tprint(2)"\t2\nA mole?\t6.02214E+23\n'
    assert len(load(sound, "a.tsv").table) == 2
    with pytest.raises(RequestError, match=f"line 5: .*{cause}"):
        load(f"{sound}{lines}\n", "a.tsv")


def test_a_description_may_write_a_number_with_an_exponent(tmp_path, wins):
    write(tmp_path / "a.jsonl", [{"question": "A third?", "answer": "1/3"}])
    (tmp_path / "a.yaml").write_text("source: a.jsonl\ntolerance: 1e-3\n")
    load_dataset(f"mine={tmp_path / 'a.yaml'}")
    assert wins("0.3333") and not wins("0.33")


def test_a_description_that_repeats_a_key_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("source: a.csv\ncolumns: {prompt: a}\ncolumns: {answer: b}\n")
    with pytest.raises(RequestError, match="has `columns` twice"):
        load_dataset(f"mine={tmp_path / 'a.yaml'}")


def workbook(sheets, merge=None):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d-mmm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if merge:
                sheet.merge_range(merge, "")
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


HEADER = ["Question", "Answer"]


def test_a_workbook_reads_as_excel_shows_it(load):
    rows = [
        ["Quiz"],
        [],
        ["Passage", *HEADER],
        ["Add.", "1 + 1?", 2],
        [None, ".1 + .2?", 0.1 + 0.2],
    ]
    typed = [("1 + 1?", "2"), (".1 + .2?", "0.3")]
    version = load([{"passage": "Add.", "question": q, "answer": a} for q, a in typed]).version
    assert load(workbook({"Quiz": rows}, merge="A4:A5"), "a.xlsx").version == version


def test_a_workbooks_sheets_give_its_splits(load, caplog):
    sheets = {"Notes": [["By Ann"]], "Test": [HEADER, ["1 + 2?", 3]], "Train": [HEADER, ["2?", 2]]}
    assert load(workbook(sheets), "a.xlsx").describe().rows == {
        "train": 1,
        "validation": 0,
        "test": 1,
    }
    assert "'Notes'" in caplog.text
    with pytest.raises(RequestError, match="sheet More is in no split"):
        load(workbook(sheets | {"More": [HEADER, ["3?", 3]]}), "a.xlsx")


def test_a_fraction_that_excel_turned_into_a_date_is_refused(load):
    rows = [HEADER, ["1 + 1?", 2], ["Half of 1?", datetime.date(2026, 1, 2)]]
    with pytest.raises(RequestError, match="sheet A, line 3: its answer '2026-01-02' is a date"):
        load(workbook({"A": rows}), "a.xlsx")


@pytest.mark.parametrize("kind", [datetime.date, datetime.datetime])
def test_a_parquet_date_is_an_answer(load, wins, kind):
    rows = [{"question": "When?", "answer": kind(1969, 7, 20), "added": kind(2026, 1, 1)}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    load(file.getvalue(), "a.parquet")
    assert wins("Answer: 1969-07-20") and not wins("Answer: 1942")


def test_a_folder_from_save_to_disk_is_read(load, tmp_path):
    import datasets

    train, test = map(datasets.Dataset.from_list, (sums(3), sums(2, 3)))
    datasets.DatasetDict(train=train, test=test).save_to_disk(tmp_path / "both")
    sizes = load_dataset(f"mine={tmp_path / 'both'}").describe().rows
    assert sizes == {"train": 3, "validation": 0, "test": 2}
    assert load_dataset(f"mine={tmp_path / 'both/train'}").version == load(sums(3)).version


@pytest.mark.parametrize("count", [1, 3])
def test_rows_in_a_json_file_beside_the_splits_are_not_lost(tmp_path, count):
    write(tmp_path / "train.jsonl", sums(2))
    (tmp_path / "more.json").write_text(json.dumps(sums(count, 5)))
    with pytest.raises(RequestError, match=r"more\.json is in no split"):
        load_dataset(f"mine={tmp_path}")


def test_the_audit_accepts_a_solution_that_ends_in_no_explicit_answer(load, local):
    def audit(proof):
        dataset = load([{"question": "The least n?", "solution": [proof], "final_answer": ["14"]}])
        return local.run(dataset.audit_checks["references succeed"](dataset, local.runner, None))

    assert audit("Suppose that 3 were enough. This contradicts Lemma 1.").startswith("1 of 1 rows")
    assert audit("So the answer is $9+5=\\mathbf{1 4}$.").startswith("1 of 1 rows")
    with pytest.raises(AuditFailure, match="its own solution fails"):
        audit("So the answer is 15.")


def test_a_run_first_shows_a_row_and_the_unused_columns_and_keeps_json_clean(tmp_path):
    write(tmp_path / "a.jsonl", [{"question": "[b]1\x1b[2J + 1?", "answer": 2, "hint": "Even."}])
    flags = [f"--dataset=mine={tmp_path / 'a.jsonl'}", "--set=row=0", "--policy=oracle", "--json"]
    done = run_forgerl("eval", *flags)
    assert json.loads(done.stdout)["episodes"] == 1
    assert (
        "  | [b]1\\x1b[2J + 1?\n  |\n  | Put your final answer in \\boxed{}.\n"
        "Columns: prompt from question, answer from answer.\nUnused columns: hint.\n"
    ) in done.stderr
