"""Decides how each of a dataset's columns is read for a saved model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.data.chunks.chunk import Column
from evalreport.data.dataset import Dataset
from evalreport.data.tables import is_flat
from evalreport.models.inputs import InputColumns
from evalreport.models.saved.category_text import Categories, Counts, Text
from evalreport.models.saved.loading import Loaded


def inputs_as_trained(
    loaded: Loaded, dataset: Dataset, columns: Sequence[Column], name: str
) -> tuple[Loaded, InputColumns]:
    """Refuses a column in which most rows hold a category that the model never saw."""
    table, config, sample = dataset.layout.table, dataset.layout.config, dataset.source.sample(columns)
    words = [one.name for one in columns if not (kind := sample.typed(one).dtype).is_numeric() and is_flat(kind)]
    paddings = table.paddings(words)
    texts = [Text.of(paddings.get(column.name), table.is_untyped) for column in columns]

    @cache
    def cells(place: int) -> Counts:
        counts: Counts = Counter()
        for some in dataset.source.map(partial(texts[place].counts, columns[place]), [columns[place]]):
            counts.update(some)
        return counts

    try:
        categories = loaded.find_categories(cells)
    except RefusedError:
        raise
    except ValueError as error:
        raise RefusedError(f"{config.where('models', name, 'load')}: model '{name}' cannot be used: {error}.") from None
    for place, found in list(categories.items()):
        are_bins, are_dates = not (found.is_direct or found.as_dtype), sample.cells(columns[place]).dtype.is_temporal()
        if found.are_numbers and (are_bins or are_dates):
            del categories[place]
        if found.known is None or place not in categories:
            continue
        text = texts[place] if found.are_numbers else texts[place].spelt_as(found, cells(place))
        unseen = found.unseen(cells(place), text)
        if 2 * unseen.total() > cells(place).total():
            if not found.is_direct:  # An earlier step makes its categories from the cells.
                del categories[place]
                continue
            if config.models[name].unseen_categories != "allow":
                raise _mostly_unseen(config.where("models", name, "load"), columns[place], found, unseen, cells(place))
        texts[place] = text
    loaded = loaded.with_categories(categories)
    inputs = InputColumns.for_estimator(
        sample, columns, loaded.wants_number, all(map(loaded.accepts_missing, range(len(columns))))
    )
    readings = {
        column: text if (reading := inputs.readings[column]) == "text" else reading
        for column, text in zip(columns, texts, strict=True)
    }
    filled = frozenset(column for place, column in enumerate(columns) if loaded.accepts_missing(place))
    return loaded, replace(inputs, readings=readings, filled=filled)


def _mostly_unseen(where: str, column: Column, found: Categories, unseen: Counts, cells: Counts) -> RefusedError:
    known = f", and it knows {listed(list(found.known), 3)}" if found.known is not None and len(found.known) else ""
    return RefusedError(
        f"{where}: in {unseen.total():,} of {cells.total():,} rows, the column '{column.called}' holds a category "
        f"that the model never saw, such as {listed([cell for cell, _ in unseen.most_common(3)])}{known}. Give the "
        "column as it was in training. If these really are new, set `unseen_categories: allow` on the model."
    )
