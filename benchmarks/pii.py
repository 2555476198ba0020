"""Measure the pattern scanner's accuracy.

    python benchmarks/pii.py DATA.jsonl

Each line of the file is `{"text": ..., "values": [{"cls": "email", "value": ...}, ...]}`.
By value, a hit is right if it overlaps a labelled value of its class. By text, a class is right
if the text has any value of it. A false alarm is a text with a hit and no value of that class.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from agentintentframe_checks._patterns import PATTERN_CLASSES, find_patterns


def tally(rows: list[dict[str, Any]], kind: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        text = row["text"]
        hits = [(hit.start, hit.end) for hit in find_patterns(text, [kind])]
        labelled = [each["value"] for each in row["values"] if each["cls"] == kind]
        places = [occurrences(text, value) for value in labelled]
        counts.update(
            hits=len(hits),
            values=len(labelled),
            right=sum(any(overlap([hit], spans) for spans in places) for hit in hits),
            found=sum(overlap(hits, spans) for spans in places),
            texts_flagged=int(bool(hits)),
            texts_labelled=int(bool(labelled)),
            texts_right=int(bool(hits and labelled)),
        )
    return counts


def occurrences(text: str, value: str) -> list[tuple[int, int]]:
    return [(at, at + len(value)) for at in range(len(text)) if text.startswith(value, at)]


def overlap(some: list[tuple[int, int]], others: list[tuple[int, int]]) -> bool:
    return any(a < d and c < b for a, b in some for c, d in others)


def share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "  n/a"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the pattern scanner.")
    parser.add_argument("data", type=Path, help="labelled texts, one JSON object a line")
    with parser.parse_args().data.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]

    print(
        f"{'class':<12} values  by value: precision recall  by text: precision recall  false alarms"
    )
    for kind in PATTERN_CLASSES:
        n = tally(rows, kind)
        print(
            f"{kind:<12} {n['values']:>6} {share(n['right'], n['hits']):>20}"
            f" {share(n['found'], n['values']):>6}"
            f" {share(n['texts_right'], n['texts_flagged']):>19}"
            f" {share(n['texts_right'], n['texts_labelled']):>6}"
            f" {n['texts_flagged'] - n['texts_right']:>13}"
        )


if __name__ == "__main__":
    main()
