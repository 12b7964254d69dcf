import gzip
import tracemalloc

import pytest

from evalreport.data.tables import text_files
from evalreport.data.tables.formats import json_rows

MEGABYTES = 40


@pytest.mark.parametrize(
    ("name", "start", "filling", "words"),
    [
        ("d.csv", "", "a", "a row of more than"),
        ("d.csv", "y,score\n" + "1,2\n" * 60_000, "a", "a row of more than"),
        ("d.csv", "y,score\n" + "1,2\n" * 60_000, '"\n",', "a row of more than"),
        ("d.arff", "", "% a comment\n", "a row of more than"),
        ("d.jsonl", '{"y": 1}\n{"y": "', "a", "a row of more than"),
        ("d.json", '{"y": "', "a", "a JSON value of more than"),
        ("d.json", "[", '{"y": 1},\n', "JSON Lines"),
    ],
    ids=range(7),
)
def test_a_small_file_with_a_huge_row_is_refused_in_little_memory(refusal, monkeypatch, name, start, filling, words):
    monkeypatch.setattr(text_files, "LONGEST_ROW", 300_000)
    monkeypatch.setattr(text_files, "BLOCK_SIZE", 100_000)
    monkeypatch.setattr(json_rows, "LARGEST_DOCUMENT", 1_500_000)
    content = gzip.compress(start.encode()) + gzip.compress(filling.encode() * (1_000_000 // len(filling))) * MEGABYTES
    refusal("", name)  # Imports take memory too.
    tracemalloc.start()
    try:
        assert words in refusal(content, f"{name}.gz")
        assert tracemalloc.get_traced_memory()[1] < MEGABYTES * 1e6 / 2
    finally:
        tracemalloc.stop()


def test_too_many_columns_and_json_items(refusal):
    assert "250,000 columns" in refusal("y,score" + "," * 300_000 + "\n")
    assert "items" in refusal("[" + "{}," * 3_000_000 + "{}]", "d.json")
    assert "cells" in refusal("[" + ",".join(f'{{"{at}": 1}}' for at in range(5000)) + "]", "d.json")
