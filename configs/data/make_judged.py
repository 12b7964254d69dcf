"""Writes synthetic_judged.csv. No model answered, no judge graded and nobody checked: every grade is made up."""

from pathlib import Path

import numpy as np
import polars as pl

QUESTIONS, CHECKED = 1200, 240
# For each model: how often it is right, how often the judge passes its wrong answers, and its usual tokens.
MODELS = {"brief": (0.78, 0.08, 40), "wordy": (0.68, 0.55, 220)}

random = np.random.default_rng(2)
difficulty, is_checked = random.random(QUESTIONS), random.permutation(QUESTIONS) < CHECKED
rows = []
for number in range(QUESTIONS):
    for model, (skill, lenience, tokens) in MODELS.items():
        is_right = (difficulty[number] if random.random() < 0.8 else random.random()) < skill
        passes = random.random() < (0.98 if is_right else lenience)
        rows.append(
            {
                "question": f"Q{number + 1:04}",
                "model": model,
                "judge": "pass" if passes else "fail",
                "person": ("pass" if is_right else "fail") if is_checked[number] else None,
                "tokens": round(tokens * random.lognormal(0, 0.3)),
            }
        )
pl.DataFrame(rows).write_csv(Path(__file__).with_name("synthetic_judged.csv"))
