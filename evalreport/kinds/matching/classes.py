"""Which classes a task of spans or boxes has."""

from collections.abc import Collection, Sequence

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed, setting
from evalreport.data.spelling import natural_order

MOST_CLASSES = 5000


def settle_classes(where: str, declared: Sequence[str] | None, found: Collection[str]) -> tuple[str, ...]:
    """The declared classes, which leave the others out, or else all that were found."""
    if declared:
        unlisted = sorted({*found} - {*declared})
        if unlisted and (unseen := [name for name in declared if name not in found]):
            raise RefusedError(
                f"{where}: `classes` lists {listed(unseen)}, which the data lacks, and leaves out {listed(unlisted)}."
                f"{did_you_mean(unseen[0], unlisted)} Spell the classes as the data does, or rename them with `labels`."
            )
    elif len(found) > MOST_CLASSES:
        raise RefusedError(f"{where}: there are {len(found):,} classes, and the limit is {MOST_CLASSES:,}.")
    names = sorted({*found} - {*(declared or ())}, key=natural_order)
    spellings = {name.casefold(): name for name in declared or ()}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name and (not declared or other in declared):
            raise RefusedError(
                f"{where}: the classes {listed([other, name])} differ only in letter case. If they are one, set "
                f"{setting('labels', {name: other})} on the dataset. If they are two, list all under `classes`."
            )
    return tuple(declared or names)
