"""The keys of `notify`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from evalreport.config.forms import Keys, Name, as_list, shorthand


class AlertSpec(Keys):
    """Somewhere to send the outcome of a run."""

    url: Name = Field(repr=False, description="An Apprise URL. Keep it in a variable, as in ${SLACK_URL}.")
    when: Literal["failed", "changed", "always"] = Field(default="failed", description="Which runs send an alert.")
    link: Name | None = Field(default=None, description="The address of the published site.")


_Alert = Annotated[AlertSpec, shorthand("url", AlertSpec)]
Alerts = Annotated[
    tuple[_Alert, ...], BeforeValidator(as_list, json_schema_input_type=str | AlertSpec | list[str | AlertSpec])
]
