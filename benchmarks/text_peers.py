"""Scores the pairs in a file of JSON lines with other libraries, and prints the values. `benchmarks.text` runs it."""

import json
import sys
from pathlib import Path
from statistics import fmean

ROUGES = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}


def usual(references: list[str], replies: list[str]) -> dict[str, float]:
    import jiwer
    import sacrebleu
    from rouge_score.rouge_scorer import RougeScorer

    scores = list(map(RougeScorer(list(ROUGES.values())).score, references, replies))
    return {
        "bleu": sacrebleu.corpus_bleu(replies, [references]).score,
        "chrf": sacrebleu.corpus_chrf(replies, [references]).score,
        **{name: fmean(one[theirs].fmeasure for one in scores) for name, theirs in ROUGES.items()},
        "wer": jiwer.wer(references, replies),
        "cer": jiwer.cer(references, replies),
    }


def bleuscore(references: list[str], replies: list[str]) -> dict[str, float]:
    from bleuscore import compute

    return {"bleu": 100 * compute([[one] for one in references], replies)["bleu"]}


def rouge_rust(references: list[str], replies: list[str]) -> dict[str, float]:
    from fast_rouge import score_batch_flat

    scores = score_batch_flat(references, replies)
    return {name: fmean(getattr(scores, f"{theirs}_fmeasure")) for name, theirs in ROUGES.items()}


if __name__ == "__main__":
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
    print(json.dumps(usual([row["reference"] for row in rows], [row["reply"] for row in rows])))
