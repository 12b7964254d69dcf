"""Writes synthetic_entities.jsonl. Its sentences, names and taggers are all made up."""

import json
from pathlib import Path

import numpy as np

NAMES = {
    "PER": ["Mira Odell", "Tomas Venn", "Ines Calloway", "Ravi Lund", "Odell", "Pia van Doren"],
    "ORG": ["Halden Mills", "the Corvid Trust", "Brightwater", "Venn and Sons", "Northgate Rovers"],
    "LOC": ["Halden", "Port Ellery", "Lake Sorrel", "Upper Marlow", "Northgate"],
}
SENTENCES = [
    "PER joined ORG last spring .",
    "ORG will open an office in LOC .",
    "Heavy rain closed the road to LOC on Monday .",
    "PER told ORG that the plan for LOC was late .",
    "Tickets went on sale in March .",
    "PER met PER near LOC .",
]
random = np.random.default_rng(3)


def tags(label, length):
    return [f"B-{label}", *[f"I-{label}"] * (length - 1)] if label else ["O"] * length


def guess(label, length, slips):
    """A name is missed, cut short or given another type, and a plain word is now and then taken for one."""
    if random.random() >= (slips if label else slips / 20):
        return tags(label, length)
    other = str(random.choice([name for name in NAMES if name != label]))
    return [tags(other, length), tags(None, length), [*tags(label, 1), *tags(None, length - 1)]][random.integers(3)]


with Path(__file__).with_name("synthetic_entities.jsonl").open("w") as file:
    for _ in range(300):
        source = "chat" if random.random() < 0.3 else "news"
        row = {"source": source, "tokens": [], "tags": [], "production": [], "challenger": []}
        for word in random.choice(SENTENCES).split():
            label = word if word in NAMES else None
            phrase = str(random.choice(NAMES[word])) if label else word
            row["tokens"] += (phrase.lower() if source == "chat" else phrase).split()
            row["tags"] += tags(label, length := len(phrase.split()))
            row["production"] += guess(label, length, 0.55 if source == "chat" else 0.12)
            row["challenger"] += guess(label, length, 0.13)
        print(json.dumps(row, separators=(",", ":")), file=file)
