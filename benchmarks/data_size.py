"""The CPU time and memory that a large data set adds to a real server.

python benchmarks/data_size.py [ROWS] [jsonl] [csv] [parquet] [twice.jsonl]

`twice.jsonl` holds each row two times, so that every answer has to be compared with another.
"""

import csv
import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import psutil
import pyarrow
import pyarrow.parquet

from forgerl import Client
from forgerl_training.local_server import LocalServer

EPISODES = 500
FORMATS = ["jsonl", "csv", "parquet", "twice.jsonl"]
STORY = "A shop opens at nine, and its owner counts the stock on every shelf before noon. " * 2


def make_rows(count: int) -> Iterator[dict[str, Any]]:
    """About the size of GSM8K's: 400 bytes each."""
    for n in range(count):
        question = f"{STORY}It has {n} pens and gets 17 more. How many has it now?"
        answer = f"{STORY}{n} + 17 = {n + 17}\n#### {n + 17}"
        yield {"question": question, "answer": answer, "level": 1 + n % 5}


def rows_for(suffix: str, count: int) -> Iterator[dict[str, Any]]:
    copies = 2 if suffix.startswith("twice") else 1
    return chain.from_iterable(make_rows(count // copies) for _ in range(copies))


def write(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    schema = pyarrow.Table.from_pylist(list(make_rows(1))).schema
    if path.suffix == ".parquet":
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            while batch := list(islice(rows, 100_000)):
                writer.write_table(pyarrow.Table.from_pylist(batch))
        return
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerow(schema.names)
            csv.writer(file).writerows(row.values() for row in rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def serve(path: Path) -> tuple[float, float]:
    """CPU seconds until it serves, and peak megabytes after some episodes."""
    with LocalServer(args=[f"--dataset=large={path}"]) as server, Client(server.url) as client:
        seconds = sum(psutil.Process(server.pid).cpu_times()[:2])
        for seed in range(EPISODES):
            episode = client.reset("data/large", seed=seed)
            pens = int(re.findall(r"(\d+) pens", episode.observation.prompt)[0])
            assert episode.step(f"#### {pens + 17}").reward == 1
        status = Path(f"/proc/{server.pid}/status").read_text()
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def main(count: int, formats: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(small := Path(folder, "small.jsonl"), make_rows(100))
        base_seconds, base_memory = serve(small)
        print(f"100 rows: {base_seconds:.1f} CPU s to start, {base_memory:.0f} MB")
        for suffix in formats:
            write(path := Path(folder, f"large.{suffix}"), rows_for(suffix, count))
            seconds, memory = serve(path)
            seconds -= base_seconds
            line = f"{count:,} rows of {suffix} ({path.stat().st_size / 2**20:.0f} MB): "
            line += f"{seconds:.1f} CPU s more, {memory - base_memory:.0f} MB more at the peak"
            if suffix.endswith("jsonl"):
                began = time.process_time()
                with path.open() as file:
                    for text in file:
                        json.loads(text)
                line += f"; {seconds / (time.process_time() - began):.1f} times json.loads alone"
            print(line, flush=True)
            path.unlink()


if __name__ == "__main__":
    main(
        int((sys.argv[1:] or [10**6])[0]),
        sys.argv[2:] or FORMATS,
    )
