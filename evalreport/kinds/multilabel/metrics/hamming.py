"""The one metric that only sets of labels have."""

from evalreport import ClassCounts, ClassMetric, Floats


class HammingLoss(ClassMetric):
    """Of all the decisions to give or withhold a label, the share that are wrong."""

    name = "hamming_loss"
    synonyms = ("hamming",)
    kind = "multilabel"
    better = "lower"
    bounds = (0, 1)
    formula = "(FP + FN) / (rows × labels)"
    default_average = "micro"
    flatters_majority, rests_on_each_class = True, False

    def compute(self, counts: ClassCounts) -> Floats:
        return (counts.fp + counts.fn) / counts.n
