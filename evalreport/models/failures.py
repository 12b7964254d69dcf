"""Words for what an estimator raised or warned of."""

import logging
from collections.abc import Iterable, Iterator

from evalreport.config.schema import Config
from evalreport.core.task import Model
from evalreport.models.fitting.jobs import CRASHED, Outcome

_LONGEST = 500
_NEVER_QUOTE_ROWS = ("ConvergenceWarning", "InvalidParameterError", "FutureWarning", CRASHED)


def publishable(config: Config, message: str) -> str:
    """Other people's messages can quote a row. The whole text then goes to the log alone."""
    message = message if len(message) <= _LONGEST else f"{message[:_LONGEST]}…"
    shown = message if message.startswith(_NEVER_QUOTE_ROWS) else config.without_cells(message)
    if shown != message:
        logging.getLogger("evalreport").warning("%s", config.hide_secrets(message))
    return shown


def failed(config: Config, model: Model, error: str) -> Model:
    return model.model_copy(update={"error": publishable(config, error)})


def warnings_of(config: Config, model: Model, outcomes: Iterable[Outcome]) -> Iterator[str]:
    for warning in list(dict.fromkeys(each for outcome in outcomes for each in outcome.warnings))[:3]:
        yield f"model '{model.name}' warned: {publishable(config, warning)}"
