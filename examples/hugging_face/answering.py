"""A small instruction-tuned model that answers questions, with the passage and without it."""

from functools import cache

MODEL = "google/flan-t5-small"


@cache
def _loaded():
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)


def closed_book(prompts):
    tokenizer, model = _loaded()
    replies = model.generate(**tokenizer(prompts, return_tensors="pt", padding=True), max_new_tokens=16)
    return tokenizer.batch_decode(replies, skip_special_tokens=True)


def open_book(rows):
    return closed_book([f"{row['passage']}\n\nQuestion: {row['question']}" for row in rows.iter_rows(named=True)])
