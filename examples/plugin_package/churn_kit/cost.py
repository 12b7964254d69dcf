from evalreport import ClassCounts, ClassMetric


class ErrorCost(ClassMetric):
    """Average cost of mistakes per row."""

    name = "error_cost"
    better = "lower"
    miss: float = 5.0  # an option in the YAML

    def compute(self, counts: ClassCounts):
        return (self.miss * counts.fn + counts.fp) / counts.n
