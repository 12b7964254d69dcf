"""Reads a text that is one number."""

import polars as pl

_DECORATION = r"""[\s\p{Sc}*`\\"']"""  # currency signs, quotes, and Markdown's and LaTeX's marks
_NUMBER = r"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"
_WITH_COMMA = r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?$"
_SPELLINGS = {
    "−": "-",
    r"\\[dt]?frac\{([0-9]+)\}\{([0-9]+)\}": "$1/$2",
    r"\{,\}": ",",
    r"\b(?:\\,|[ \u00a0\u2009\u202f])([0-9]{3})\b": "$1",
    r"\\boxed\{([^{}]*)\}": "$1",
    rf"^{_DECORATION}*([-+]?){_DECORATION}*": "$1",
    rf"(?:{_DECORATION}|[.,%])+$": "",
}
_DIGITS_OF_A_FLOAT = 15


def _bare(texts: pl.Series) -> pl.Series:
    for spelling, usual in _SPELLINGS.items():
        texts = texts.str.replace_all(spelling, usual)
    return texts


def lead_of_commas(texts: pl.Series) -> int:
    """How many more of the numbers can only have a decimal comma than can only have a decimal point."""
    texts = _bare(texts.filter(texts.str.contains(r"^(?:\\boxed)?\PL*[0-9]\{?[.,]")))
    return int(texts.str.contains(_WITH_COMMA).sum()) - int(texts.str.contains(_NUMBER).sum())


def numbers_in(texts: pl.Series, decimal_comma: bool = False) -> pl.DataFrame:
    """`value` is null for any other text. `digits` tells apart long numbers that round to the same value.

    `decimal_comma` decides only what can be read both ways, such as 1,450.
    """
    texts = _bare(texts)
    parts = pl.first().str.splitn("/", 2).struct

    def plain(part: pl.Expr) -> pl.Expr:
        has_point = part.str.contains(_NUMBER)
        has_comma = part.str.contains(_WITH_COMMA) & (~has_point | decimal_comma)
        swapped = part.str.replace_many({".": "", ",": "."})
        return pl.when(has_comma).then(swapped).when(has_point).then(part.str.replace_all(",", "", literal=True))

    top, bottom = plain(parts.field("field_0")), plain(parts.field("field_1").fill_null("1"))
    value = top.cast(pl.Float64, strict=False) / bottom.cast(pl.Float64, strict=False)
    digits = top.str.extract(r"^[-+]?0*([0-9]*)")
    return texts.to_frame().select(
        value=pl.when(value.is_finite()).then(value),
        digits=pl.when(digits.str.len_bytes() > _DIGITS_OF_A_FLOAT).then(digits),
    )
