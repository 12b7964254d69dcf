"""Writes synthetic_prompts.csv. No language model was asked: the questions, replies and timings are all made up."""

from pathlib import Path

import numpy as np
import polars as pl

QUESTIONS, SAMPLES = 120, 2
LETTERS = "ABCD"
# For each prompt: its skill, how often it gives no usable answer, its usual tokens, and the form of its reply.
PROMPTS = {
    "plain": (0.3, 0.02, 6, "Answer: {}"),
    "few_shot": (1.1, 0.01, 40, "Answer: ({})"),
    "step_by_step": (2.0, 0.04, 160, "Checking each option in turn. Answer: {}"),
    "persona": (0.4, 0.12, 90, "As a teacher, I say. Answer: {}"),
}
UNUSABLE = ["I cannot tell from the question.", "Both A and C could be right.", "None of these.", ""]

random = np.random.default_rng(11)
rows = []
for number in range(1, QUESTIONS + 1):
    first, second = random.integers(12, 99, 2)
    topic, sign, result = ("sums", "+", first + second) if number % 2 else ("products", "*", first * second)
    right, ease = random.integers(4), random.normal(0.6 if topic == "sums" else -0.3, 1.2)
    options = " ".join(f"{letter}) {result + 10 * (place - right)}" for place, letter in enumerate(LETTERS))
    for prompt, (skill, unusable, usual_tokens, form) in PROMPTS.items():
        for _ in range(SAMPLES):
            knows = random.random() < 1 / (1 + np.exp(-ease - skill))
            reply = form.format(LETTERS[right if knows else random.integers(4)])
            tokens = round(usual_tokens * random.lognormal(0, 0.3))
            rows.append(
                {
                    "question": f"Q{number:03}",
                    "topic": topic,
                    "text": f"{first} {sign} {second} = {options}",
                    "correct": LETTERS[right],
                    "prompt": prompt,
                    "reply": str(random.choice(UNUSABLE)) if random.random() < unusable else reply,
                    "tokens": tokens,
                    "ms": round((200 + 14 * tokens) * random.lognormal(0, 0.25)),
                }
            )
pl.DataFrame(rows).write_csv(Path(__file__).with_name("synthetic_prompts.csv"))
