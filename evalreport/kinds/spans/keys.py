"""The config keys of spans."""

from typing import ClassVar

from pydantic import Field

from evalreport.config.forms import Name
from evalreport.config.kind_keys import KindKeys


class SentenceKeys(KindKeys):
    text: Name | None = Field(default=None, description="For spans: the column of texts or tokens, for the examples.")

    columns: ClassVar = {"text": "cells"}
