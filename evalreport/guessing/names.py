"""What a column's name hints at. Behaviour decides first, and names settle what it leaves open."""

import re
from collections.abc import Iterable

PREDICTION_WORDS = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "ypred", "hat"}
PREDICTION_WORDS |= {"forecast", "estimate", "fitted"}
SCORE_WORDS = {"p", "prob", "probs", "proba", "probability", "probabilities", "confidence", "conf"}
SCORE_WORDS |= {"logit", "logits", "logprob", "logprobs"}
VAGUE_WORDS = {"score", "scores", "margin", "decision", "function", "output", "raw", "model"}
"""`score` is a model's, where `credit_score` is a feature."""
_FILLER_WORDS = {"y", "label", "labels", "class", "positive", "pos", "val", "value", "values", "name", "id"}
_TRUTH_FILLERS = _FILLER_WORDS | {"ground", "test", "is", "has", "true", "target", "outcome", "answer"}
SURE = 0.7
_TRUTH_WORDS = (
    (SURE + 0.1, {"true", "truth", "actual", "actuals", "gold", "gt", "groundtruth", "ytrue", "obs", "observed"}),
    (SURE, {"target", "targets", "y", "expected", "ytest"}),
    (0.4, {"label", "labels"}),
    (0.3, {"class", "outcome", "reference", "answer", "tags"}),
    (0.25, {"species", "diagnosis", "survived", "churn", "churned", "fraud", "default", "decision", "result"}),
)


def words_of(name: str) -> tuple[str, ...]:
    """`y_true`, `yTrue` and `Y True` all have the words y and true."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def sounds_like_output(name: str) -> bool:
    words = {word.rstrip("0123456789") for word in words_of(name)} - {""}
    plain = bool(words & VAGUE_WORDS - {"model"}) and words <= VAGUE_WORDS | _FILLER_WORDS
    return plain or bool(words & (PREDICTION_WORDS | SCORE_WORDS))


def truth_hint(name: str) -> float:
    """From below 0, for the name of a model's output, to above `SURE`."""
    words = set(words_of(name.rpartition(".")[2] or name))
    if words != {"decision"} and sounds_like_output(name):
        return -SURE
    exact = (hint for hint, known in _TRUTH_WORDS if words & known and words <= known | _TRUTH_FILLERS)
    partly = (0.5 for hint, known in _TRUTH_WORDS if hint >= SURE and words & known - {"y", "expected"})
    return max([*exact, *partly], default=0)


def stem(name: str, common: Iterable[str]) -> str:
    """What is left of a column's name to call its model by."""
    left_out = PREDICTION_WORDS | SCORE_WORDS | VAGUE_WORDS | _FILLER_WORDS | set(words_of(" ".join(common)))
    return "_".join(word for word in words_of(name) if word not in left_out)
