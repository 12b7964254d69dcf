"""Writes synthetic_transcripts.csv. Nobody spoke and no recogniser ran: the sentences and their errors are made up."""

import re
from pathlib import Path

import numpy as np
import polars as pl

CLIPS = 240
OPENINGS = ["Hello, I would like to", "Could you help me", "Good morning. I need to", "Please", "Sorry, can I"]
REQUESTS = ["move my booking to", "cancel the order from", "change the delivery to", "check the invoice from"]
DAYS = ["Monday", "Tuesday", "the fourth of May", "the fifteenth", "next week"]
ENDINGS = [" for two people.", " at the Leith office.", ", if that is allowed.", ". My name is Niamh.", "."]
MISHEARD = {
    "fifteenth": "fiftieth",
    "fourth": "forth",
    "Leith": "leaf",
    "Niamh": "Neve",
    "two": "to",
    "allowed": "aloud",
}
# For each model: how often it mishears a hard word, how often it loses any word, and its milliseconds for a word.
MODELS = {"cased": (0.45, 0.035, 40), "plain": (0.25, 0.015, 14)}

random = np.random.default_rng(5)
rows = []
for number in range(1, CLIPS + 1):
    said = f"{random.choice(OPENINGS)} {random.choice(REQUESTS)} {random.choice(DAYS)}{random.choice(ENDINGS)}"
    line = "mobile" if number % 3 == 0 else "landline"
    for model, (mishears, loses, pace) in MODELS.items():
        words = [word for word in said.split() if random.random() > loses * (3 if line == "mobile" else 1)]
        heard = " ".join(words)
        for word, mistake in MISHEARD.items():
            heard = heard.replace(word, mistake) if random.random() < mishears else heard
        heard = re.sub("[.,]", "", heard.lower()) if model == "plain" else heard
        ms = round(pace * len(said.split()) * random.lognormal(0, 0.2))
        rows.append({"clip": f"C{number:03}", "line": line, "said": said, "model": model, "heard": heard, "ms": ms})
pl.DataFrame(rows).write_csv(Path(__file__).with_name("synthetic_transcripts.csv"))
