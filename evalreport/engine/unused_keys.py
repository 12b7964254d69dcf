"""Says which keys of `report` changed nothing in this run. That depends on the data, and on which models worked."""

from collections.abc import Iterator, Sequence

from evalreport.config.schema import Config
from evalreport.engine.evaluation import Evaluation


def idle_warnings(config: Config, evaluations: Sequence[Evaluation]) -> Iterator[str]:
    options = config.report
    shown = {section.name for one in evaluations for section in one.sections}
    shown.update(failure.name for one in evaluations for failure in one.failures)
    for name in dict.fromkeys(options.sections or ()):
        if name not in shown:
            yield f"`{name}` in `report.sections` is not drawn, since it does not apply to these models and data."
    if options.embeddings and "embeddings" not in shown:
        yield "`report.embeddings` is not used, since the section `embeddings` is not drawn. It needs `features`."
    if options.examples and not any(one.shows_rows for one in evaluations):
        yield "`report.examples` is not used, since none of the sections shows rows."
