"""Writes synthetic_search/: made-up queries for a help centre, their judgments, and three runs in TREC's format."""

from pathlib import Path

import numpy as np

DOCUMENTS, CANDIDATES, DEPTH, POOL = 3000, 120, 20, 10
THINGS = ("printer", "router", "monitor", "webcam", "laptop", "headset", "scanner", "tablet", "keyboard", "charger")
TROUBLES = ("stay quiet", "get so hot", "keep restarting", "ignore me", "lose its settings")
# How well each retriever sees relevance, in a query that is an error code and in one that is a question.
SKILLS = {"bm25": (1.7, 0.7), "dense": (0.8, 1.5)}

random, folder = np.random.default_rng(3), Path(__file__).with_name("synthetic_search")
lines = {name: [] for name in ("qrels.txt", "bm25.run", "dense.run", "hybrid.run")} | {"queries.csv": ["id,form,text"]}
for number in range(100):
    query, is_question, thing = f"Q{number + 1:03}", number % 2, THINGS[number // 10]
    text = f"why does my {thing} {TROUBLES[number // 2 % 5]}" if is_question else f"{thing} error E{11 + 7 * number}"
    lines["queries.csv"].append(f"{query},{'question' if is_question else 'code'},{text}")
    documents = random.choice(DOCUMENTS, CANDIDATES, replace=False)
    grades = random.choice(3, CANDIDATES, p=[0.93, 0.045, 0.025])
    scores = {name: random.normal(grades * skill[is_question]) for name, skill in SKILLS.items()}
    scores["hybrid"] = scores["bm25"] + scores["dense"]
    best = {name: np.argsort(-score)[:DEPTH] for name, score in scores.items()}
    for name, places in best.items():
        for rank, at in enumerate(places, 1):
            lines[f"{name}.run"].append(f"{query} Q0 D{documents[at]} {rank} {scores[name][at]:.3f} {name}")
    # The judges saw the lists of bm25 and hybrid, but not those of dense.
    for at in np.union1d(best["bm25"], best["hybrid"][:POOL]):
        lines["qrels.txt"].append(f"{query} 0 D{documents[at]} {grades[at]}")
folder.mkdir(exist_ok=True)
for name, written in lines.items():
    (folder / name).write_text("\n".join(written) + "\n")
