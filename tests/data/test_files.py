import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.data import absolute, load_dataset

ROWS = [
    {"question": 'Zoë says "two, please".\nHow many?', "answer": "2"},
    {"question": "Half of 5?", "answer": "2.5"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'question,answer\n"Zoë says ""two, please"".\nHow many?",2\nHalf of 5?,2.5\n'


def parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


FILES = {
    "plain.jsonl": JSONL,
    "windows.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.jsonl": JSONL.encode("utf-16"),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "lines.json": JSONL,
    "array.json": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=2),
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"name": "mine", "data": ROWS}),
    "pasted.jsonl": f"```jsonl\n{JSONL}```\n",
    "plain.csv": CSV,
    "pasted.csv": f"```csv\n{CSV}```\n",
    "excel.CSV": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "titled.csv": "My questions,\n\n" + CSV.replace("question,answer", "Question, Answer ") + ",\n",
    "tabs.tsv": CSV.replace("n,a", "n\ta").replace(",2", "\t2"),
    "semicolons.csv": "sep=;\n" + CSV.replace("n,a", "n;a").replace(",2", ";2"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "plain.parquet": parquet(ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_rows_and_version(load, start, wins, name):
    version = load(ROWS).version
    assert load(FILES[name], name).version == version
    assert start().view.prompt.startswith(ROWS[0]["question"] + "\n\n")
    assert wins("2", 0) and wins("5/2", 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", JSONL + '\n{"question": "Cut', "line 4: this is not valid JSON"),
        ("a.jsonl", "{'question': 'Q'}\n" + JSONL, "line 1: this is not valid JSON"),
        ("a.jsonl", JSONL + '{"question": "Q"}', "line 3: its answer is empty"),
        ("a.jsonl", JSONL + '{"question": "Q", "answer": NaN}', "line 3: its answer is empty"),
        ("a.jsonl", JSONL + '{"question": " ", "answer": 1}', "line 3: its prompt is empty"),
        ("a.jsonl", JSONL + '{"question": "Q", "answer": [1, 2]}', "line 3: its answer is a list"),
        ("a.jsonl", JSONL + '{"question": "Q", "answer": "\\\\boxed{1"}', "line 3: no final"),
        ("a.jsonl", JSONL + '{"question": "\\ud83d", "answer": 1}', "line 3: .* surrogate"),
        ("a.jsonl", JSONL + "[1]", "line 3: a row must be a JSON object"),
        ("a.jsonl", (JSONL * 300).encode() + JSONL.encode("cp1252"), "line 601: .* not UTF-8"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-12], "not a whole gzip file"),
        ("a.json", json.dumps([*ROWS, {"question": "Q"}], indent=2), "line 10: its answer is"),
        ("a.json", json.dumps(ROWS)[:-1], "cut short"),
        ("a.csv", CSV + "How many?,1,000\n", "line 5: it has 3 cells"),
        ("a.csv", CSV + '"Open,1\nNext,2\n', "line 5: bad quoting"),
        ("a.csv", CSV + "Q,#DIV/0!\n", "line 5: .* spreadsheet's error"),
        ("a.csv", CSV + "Q,NaN\n", "line 5: .* missing value"),
        ("a.csv", CSV + "Q,(12)\n", "line 5: .* negative number"),
        ("a.csv", "question,answer\n,1\n", "line 2: its prompt is empty"),
        ("a.csv", "question;answer\nHalf of 5?;2,5\n", "line 2: .* read as two numbers"),
        ("a.csv", "question,answer,Answer\nQ,1,2\n", "two columns named 'answer'"),
        ("a.csv", "question,answer\n", "holds no rows"),
        ("a.csv", "frage,antwort\nQ,1\n", "columns are: 'frage', 'antwort'.*columns: {prompt"),
        ("a.parquet", parquet([*ROWS, {"question": "Q"}]), "row 2: its answer is empty"),
        ("a.parquet", "question,answer", "cannot be read as Parquet"),
        ("a.xlsx", "question,answer", "cannot be read as an Excel workbook"),
        ("a.docx", "", "must end in one of"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_line_and_the_cause(load, name, content, message):
    with pytest.raises(RequestError, match=message):
        load(content, name)


def test_bad_rows_are_counted_and_the_first_ten_named(load):
    with pytest.raises(RequestError, match=r"(?s)12 of 14 rows.*line 12: .*And 2 more"):
        load(ROWS + [{"question": "Q"}] * 12)


def test_a_skipped_row_keeps_its_number(load, start, wins, caplog):
    load([{"question": "Q"}, *ROWS], skip_bad_rows=True)
    assert "line 1: its answer is empty" in caplog.text
    assert wins("2.5", row=2)
    with pytest.raises(RequestError, match="skipped"):
        start(0)


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "1 + 1?"}]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": CHAT, "ground_truth": 2},
        {"prompt": json.dumps(CHAT), "Final Answer": 2},
        {"messages": [*CHAT, {"role": "assistant", "content": "Adding them gives \\boxed{2}."}]},
        {"prompt": CHAT, "reward_model": {"ground_truth": "2"}, "extra_info": {"answer": "3"}},
        {"system": "Be brief.", "problem": "1 + 1?", "solution": "Add them. The answer is 2."},
        {"instruction": "Be brief.", "input": "1 + 1?", "output": "2"},
        {"context": "Be brief.", "question": "1 + 1?", "answers": {"text": ["2"]}},
    ],
)
def test_usual_layouts_are_recognised(load, start, wins, row):
    load([row])
    assert start().view.prompt == "Be brief.\n\n1 + 1?\n\nPut your final answer in \\boxed{}."
    assert wins("2") and not wins("3")


def test_a_description_names_columns_and_the_instruction(load, start, wins):
    columns = {"prompt": ["Text", "frage"], "answer": "meta.wert"}
    row = {"Text": "Rechne.", "frage": "1 + 1?", "meta": {"wert": 2}, "answer": 3}
    load([row], columns=columns, instruction="Nur die Zahl.")
    assert start().view.prompt == "Rechne.\n\n1 + 1?\n\nNur die Zahl."
    assert wins("2")


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"columns": {"answer": "anser"}}, "no column 'anser'. The nearest valid one is 'answer'"),
        ({"judge": "maths"}, "nearest valid one is 'math'"),
        ({"colums": {}}, "nearest valid one is 'columns'"),
    ],
)
def test_a_mistake_in_a_description_gets_a_suggestion(load, description, message):
    with pytest.raises(RequestError, match=message):
        load(ROWS, **description)


def test_a_folder_gives_its_splits_and_rows_count_from_train(tmp_path, wins):
    (tmp_path / "sums_test.csv").write_text("problem,answer\n1 + 2?,3\n")
    (tmp_path / "train-00000-of-00001.parquet").write_bytes(parquet(ROWS))
    (tmp_path / "dataset_info.json").write_text("{}")
    sizes = load_dataset(f"mine={tmp_path}").describe().rows
    assert sizes == {"train": 2, "validation": 0, "test": 1}
    assert wins("3", row=2)
    (tmp_path / "more.jsonl").write_text(JSONL)
    with pytest.raises(RequestError, match=r"more\.jsonl is in no split"):
        load_dataset(f"mine={tmp_path}")


@pytest.mark.parametrize("source", ["nowhere/rows.jsonl", "rows", "./a/b", "tests/nothing"])
def test_a_mistyped_path_is_not_taken_for_a_hub_name(tmp_path, monkeypatch, source):
    (tmp_path / "tests").mkdir()
    monkeypatch.chdir(tmp_path)
    assert absolute(f"mine={source}") == f"mine={tmp_path / source}"
    with pytest.raises(RequestError, match="There is no file or folder"):
        load_dataset(f"mine={source}")


def test_a_source_needs_a_name():
    with pytest.raises(RequestError, match="NAME=SOURCE"):
        load_dataset("problems.jsonl")
