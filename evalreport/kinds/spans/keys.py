"""The config keys of spans, and what every run needs to recognise them."""

import re
from typing import ClassVar

from pydantic import Field

from evalreport.config.forms import Name
from evalreport.config.kind_keys import KindKeys

CONLL_ENDING = re.compile(r"\.(conll\w*|iob\w*|bio(es)?|bilou|bmes)(\.\w+)?$", re.IGNORECASE)
OFFSETS = "offsets"
"""The scheme of spans that come without tags."""


class SentenceKeys(KindKeys):
    text: Name | None = Field(default=None, description="For spans: the column of texts or tokens, for the examples.")

    columns: ClassVar = {"text": "cells"}
