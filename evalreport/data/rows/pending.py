"""Warnings about rows that have no label."""

from collections.abc import Iterator

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, joined
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.scan import Scan


def unlabelled_dataset(layout: Layout) -> str:
    result = "so only what needs no truth is computed"
    if not layout.truth_columns:
        return f"there is no `target`, {result}."
    if not layout.has_target_file:
        return f"no row has a label yet, {result}."
    return (
        f"no row has a label in {layout.tables[TARGET_FILE].name} yet, {result}. If some should have one, check "
        f"that both tables write the id '{layout.ids[0].called}' alike."
    )


def vanished_periods(needs: RowRequirements, scan: Scan) -> Iterator[str]:
    """The newest periods are the ones that matter most, and the first to lose all their rows for want of labels."""
    for place, before in scan.dated.items():
        [axis] = needs.slicers[place].axes
        try:
            periods = axis.names({day for (day,) in before | scan.cells[place]})
        except RefusedError:  # a dropped row need not have a sound date
            continue
        newest = max((periods[day] or "" for (day,) in scan.cells[place]), default="")
        if gone := sorted({period for period in periods.values() if period and period > newest}):
            yield (
                f"`missing: drop` left out every row of the newest {counted(len(gone), str(axis.spec.every))} of "
                f"'{axis.column.called}' ({joined(gone, 4)}), so the results and the gates say nothing about "
                "that time. If those rows wait for their labels, set `missing: pending` to keep them."
            )
