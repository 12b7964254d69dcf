"""A Hugging Face classifier as a model, and a word list to compare it with."""

from functools import cache

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PRAISE = {"best", "brilliant", "enjoyed", "excellent", "good", "great", "love", "loved", "perfect", "wonderful"}
BLAME = {"awful", "bad", "boring", "broken", "dull", "hate", "poor", "terrible", "waste", "worst"}


@cache
def _classifier():
    """Loaded on first use, so a run whose answers are all cached never imports PyTorch."""
    from transformers import pipeline

    return pipeline("text-classification", model=MODEL, top_k=None)


def distilbert(texts):
    return _classifier()(texts, truncation=True)


def word_list(texts):
    words = [{word.strip(".,!").lower() for word in text.split()} for text in texts]
    return ["POSITIVE" if len(each & PRAISE) >= len(each & BLAME) else "NEGATIVE" for each in words]
