"""What a column's name says about its role."""

import re

PREDICTION = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "ypred", "hat", "guess"}
PREDICTION |= {"forecast", "estimate", "oof", "hypothesis", "retrieved", "recommended", "recommendations", "ranked"}
_REPLY = {"reply", "response", "completion", "generated", "generation"}
SCORE = {"p", "prob", "probs", "proba", "probability", "probabilities", "confidence", "conf", "logit", "logits"}
SCORE |= {"logprob", "logprobs"}
COST = {"latency", "ms", "seconds", "secs", "duration", "elapsed", "tokens", "cost", "usd"}
REPEAT = {"trial", "sample", "epoch", "seed", "try", "attempt", "repeat"}
ID = {"id", "uuid", "guid", "key", "index", "idx", "rowid", "row", "qid"}
GROUP = {"query", "user", "patient", "customer", "session", "subject", "product", "store"}
MODEL = {"model", "prompt", "system", "variant", "provider", "method", "llm", "agent", "version", "run", "checkpoint"}
_VAGUE = {"score", "scores", "margin", "decision", "function", "output", "raw", "model"}
"""`score` is a model's, where `credit_score` is a feature."""
_FILLER = {"y", "label", "labels", "class", "positive", "pos", "val", "value", "values", "name", "id", "ids", "text"}
_TRUTH_FILLER = _FILLER - {"text"} | {"ground", "test", "is", "has", "answer", "outcome", "target", "docs"}
STATED, SURE, USUAL, LIKELY = 4, 3, 2, 1
"""How firmly a column is named as the truth."""
_TRUTH = {
    SURE: {"true", "truth", "actual", "actuals", "gold", "gt", "groundtruth", "ytrue", "obs", "observed", "relevant"}
    | {"target", "targets", "y", "ytest"},
    USUAL: {"expected", "label", "labels", "ref", "reference", "references"},
    LIKELY: {"class", "outcome", "answer", "answers", "correct", "tags", "entities", "relevance", "human"}
    | {"species", "diagnosis", "survived", "churn", "churned", "fraud", "defaulted"},
}


def words_of(name: str) -> tuple[str, ...]:
    """`y_true`, `yTrue` and `Y True` all have the words y and true."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def names_an_output(name: str) -> bool:
    words = {word.rstrip("0123456789") for word in words_of(name)} - {""}
    is_plain = bool(words & _VAGUE - {"model"}) and words <= _VAGUE | _FILLER
    is_reply = bool(words & _REPLY) and not words & (COST | {"time"})
    return (is_plain or is_reply or bool(words & (PREDICTION | SCORE))) and not words & {"date", "at"}


def truth_rank(name: str) -> int:
    words = set(words_of(name.rpartition(".")[2] or name))
    exact = [rank for rank, known in _TRUTH.items() if words & known and words <= known | _TRUTH_FILLER]
    partly = USUAL if words & _TRUTH[SURE] - {"y", "target"} else 0
    return 0 if names_an_output(name) else max(exact, default=partly)


def model_name(column: str, truth: str) -> str:
    """What is left of a column's name to call its model by."""
    common = PREDICTION | _REPLY | SCORE | _VAGUE | _FILLER | {"q", "level", "quantile", "side"}
    own = (word for word in words_of(column) if word[:5] not in {one[:5] for one in words_of(truth)})
    return "_".join(word for word in own if word not in common)
