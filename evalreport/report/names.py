"""Models and slices as a sentence calls them. The config and the data files keep their keys."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from evalreport.core.task import Model
from evalreport.results.results import Results

_BIN = re.compile(r"=[(\[](-inf|-?[\d.]+), (inf|-?[\d.]+)\)")
_COLUMN = re.compile(r"(?:^|, ?)[^=,]+=")


@lru_cache(maxsize=1)
def readable_names(results: Results) -> Callable[[str], str]:
    """A function that rewrites the run's models and slices in any text, such as `age < 30` for `age=(-inf, 30)`."""
    titles = _model_titles(model for task in results.tasks for model in task.models)
    keys = sorted((key for key, title in titles.items() if key != title), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, keys)) or '(?!)'})")
    return lambda text: readable_slice(pattern.sub(lambda found: titles[found[0]], text))


def readable_slice(text: str) -> str:
    def bounds(found: re.Match[str]) -> str:
        low, high = found.groups()
        return f" < {high}" if low == "-inf" else f" ≥ {low}" if high == "inf" else f" is {low} to under {high}"

    return _BIN.sub(bounds, text)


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
