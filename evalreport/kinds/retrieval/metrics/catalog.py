from typing import Annotated

from pydantic import Field

from evalreport import Context, Estimate, Metric, MetricSetup, Task, UndefinedError
from evalreport.kinds.retrieval.lists import KIND_NAME, SHOWN
from evalreport.kinds.retrieval.reach import Reach, Reached


class CatalogCoverage(Metric):
    """The share of the items that some query's top k holds. It rises with the queries, so it has no interval."""

    name, synonyms = "catalog_coverage", ("item_coverage",)
    kind = KIND_NAME
    formula = "items in some top k / items in the catalogue"
    bounds = (0, 1)
    named_at_k = grows_with_rows = True
    k: Annotated[int, Field(ge=1, le=10**9)] = SHOWN

    def statistic(self, setup: MetricSetup) -> Reach:
        if self.k > setup.task.details["depth"]:
            raise UndefinedError(
                f"list catalog_coverage@{self.k} under `metrics`, so that as much of each list is kept"
            )
        return Reach(self.k)

    def estimate(self, tally: Reached, context: Context) -> Estimate:
        reached, size = tally.catalog(context.setup.task)
        if reached > size + 1e-6:
            return Estimate.undefined(f"the lists hold {reached:,.0f} items, more than `catalog_size`")
        return Estimate.overall(min(reached / size, 1), note="no interval: more queries would reach more items")

    def signature(self, task: Task) -> str:
        return f"catalog:{task.details.get('catalog_size') or 'judged items'}"
