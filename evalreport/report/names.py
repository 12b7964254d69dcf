"""Models and slices as a sentence calls them. The config and the data files keep their keys."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from evalreport.core.task import Model
from evalreport.results.results import Results

_NUMBER = r"-?[\d.]+"
_BIN = re.compile(rf"(?:^|(?<=, ))([^=,]+)=[(\[](-inf|{_NUMBER}), (inf|{_NUMBER})\)")
_COLUMN = re.compile(r"(?:^|, ?)[^=,]+=")


@lru_cache(maxsize=1)
def readable_names(results: Results) -> Callable[[str], str]:
    """A function that rewrites the run's models and slices in any text, such as `age < 30` for `age=(-inf, 30)`."""
    labels = (label for task in results.tasks for slicing in task.slicings for label in slicing.labels)
    titles = {label: _BIN.sub(_range, label) for label in labels}
    titles |= _model_titles(model for task in results.tasks for model in task.models)
    keys = sorted((key for key, title in titles.items() if key != title), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, keys))})")
    return (lambda text: pattern.sub(lambda found: titles[found[0]], text)) if keys else str


def _range(found: re.Match[str]) -> str:
    column, low, high = found.groups()
    return (
        f"{column} < {high}"
        if low == "-inf"
        else f"{column} ≥ {low}"
        if high == "inf"
        else f"{low} ≤ {column} < {high}"
    )


def _model_titles(models: Iterable[Model]) -> dict[str, str]:
    """`plain` for `llm[prompt=plain]`, and `gamma=1` or `svc (gamma=1)` for `svc[gamma=1]`, if unambiguous."""
    by_name = {model.name: model for model in models}
    has_one_entry = len({model.entry for model in by_name.values()}) == 1
    titles = {}
    for name, model in by_name.items():
        title = name
        if name.startswith(f"{model.entry}[") and name.endswith("]"):
            title = name[len(model.entry) + 1 : -1]
            values = _COLUMN.split(title)[1:]
            if not model.swept and values and all(re.search(r"[^\W\d]", value) for value in values):
                title = " / ".join(values)
            title = title if has_one_entry else f"{model.entry} ({title})"
        titles[name] = title
    uses = Counter(titles.values())
    return {name: title for name, title in titles.items() if uses[title] == 1}
