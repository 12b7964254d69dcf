"""Reads a text that is one number."""

import polars as pl

_DECORATION = r"""[\s\p{Sc}*`\\"']"""  # currency signs, quotes, and Markdown's and LaTeX's marks
_NUMBER = r"^[-+]?(?:(?:[0-9]+|[0-9]{1,3}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"
_SPELLINGS = {
    "−": "-",
    r"\\[dt]?frac\{([0-9]+)\}\{([0-9]+)\}": "$1/$2",
    r"\b(?:\{,\}|\\,|[ \u00a0\u2009\u202f])([0-9]{3})\b": ",$1",
    r"\\boxed\{([^{}]*)\}": "$1",
    rf"^{_DECORATION}*([-+]?){_DECORATION}*": "$1",
    rf"(?:{_DECORATION}|[.,%])+$": "",
}
_DIGITS_OF_A_FLOAT = 15


def numbers_in(texts: pl.Series) -> pl.DataFrame:
    """`value` is null for any other text. `digits` tells apart long numbers that round to the same value."""
    for spelling, usual in _SPELLINGS.items():
        texts = texts.str.replace_all(spelling, usual)
    parts = pl.first().str.splitn("/", 2).struct

    def plain(part: pl.Expr) -> pl.Expr:
        return pl.when(part.str.contains(_NUMBER)).then(part.str.replace_all(",", "", literal=True))

    top, bottom = plain(parts.field("field_0")), plain(parts.field("field_1").fill_null("1"))
    value = top.cast(pl.Float64, strict=False) / bottom.cast(pl.Float64, strict=False)
    digits = top.str.extract(r"^[-+]?0*([0-9]*)")
    return texts.to_frame().select(
        value=pl.when(value.is_finite()).then(value),
        digits=pl.when(digits.str.len_bytes() > _DIGITS_OF_A_FLOAT).then(digits),
    )
