"""Each reference implementation's way to split a text, as polars expressions that put spaces between the tokens."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""The scripts that are written without spaces between words."""
_WHITE = r"\s\x1c-\x1f"  # what Python calls white space
_PYTHON_WHITE = "".join(filter(str.isspace, map(chr, range(0x3001))))
_ASCII_MARK = "[[:punct:]]"
# sacreBLEU's ranges as they act: the two that it meant for rare ideographs take in U+2001 to U+2A6D instead.
_CHINESE = (
    r"[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb"
    r"\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]"
)
_ESCAPES = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}


def _spaces(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(f"[{_WHITE}--[ ]]", " ")


def _stripped(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars(_PYTHON_WHITE)


def _apart(text: pl.Expr, characters: str) -> pl.Expr:
    return text.str.replace_all(characters, " $0 ")


def _marks_apart(text: pl.Expr) -> pl.Expr:
    """ASCII punctuation becomes tokens, except apostrophes, hyphens in words, and points and commas in numbers."""
    text = _apart(text, rf"[{_ASCII_MARK}--['.,\-]]")
    text = text.str.replace_all("([^0-9])([.,])", "$1 $2 ").str.replace_all("([.,])([^0-9])", " $1 $2")
    return _spaces(text.str.replace_all("([0-9])-", "$1 - "))


def _mteval_13a(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars_end(_PYTHON_WHITE)
    for escape, plain in _ESCAPES.items():
        text = text.str.replace_all(escape, plain, literal=True)
    return _marks_apart(" " + text + " ")


def _international(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars_end(_PYTHON_WHITE)
    text = text.str.replace_all(r"(\P{N})(\p{P})", "$1 $2 ").str.replace_all(r"(\p{P})(\P{N})", " $1 $2")
    return _spaces(_apart(text, r"\p{S}"))


def _chrf_words(text: pl.Expr) -> pl.Expr:
    """One punctuation mark comes off the end of each word, or failing that off its start."""
    padded = _spaces(text).str.replace_all("[^ ]+", " $0 ")
    return padded.str.replace_all(f" (?:([^ ]+)({_ASCII_MARK})|({_ASCII_MARK})([^ ]+)) ", " $1$3 $2$4 ")


def _rouge(text: pl.Expr) -> pl.Expr:
    return _apart(text.str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}\p{Nd} ]+", " "), f"[{UNSPACED}]")


def _squad(text: pl.Expr) -> pl.Expr:
    bare = text.str.to_lowercase().str.replace_all(_ASCII_MARK, "")
    return _spaces(bare.str.replace_all(r"\b(?:a|an|the)\b", " "))


def _jiwer(text: pl.Expr) -> pl.Expr:
    """A tab or a line break on its own does not end a word."""
    return _stripped(text.str.replace_all(f"[{_WHITE}]{{2,}}", " "))


def _normalized(text: pl.Expr) -> pl.Expr:
    return _spaces(text.str.normalize("NFC").str.to_lowercase().str.replace_all(r"\p{P}", ""))


def _unspaced(text: pl.Expr) -> pl.Expr:
    return _apart(text, f"[{UNSPACED}]")


_WORDS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "13a": _mteval_13a,
    "intl": _international,
    "zh": lambda text: _marks_apart(_apart(_stripped(text), _CHINESE)),
    "none": _spaces,
    "mixed": lambda text: _mteval_13a(_apart(text, rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]")),
    "chrf": _chrf_words,
    "rouge": _rouge,
    "squad": _squad,
    "squad+unspaced": lambda text: _unspaced(_squad(text.str.replace_all(r"\p{P}", ""))),
    "jiwer": _jiwer,
    "jiwer+unspaced": lambda text: _unspaced(_jiwer(text)),
    "normalized": _normalized,
    "normalized+unspaced": lambda text: _unspaced(_normalized(text)),
}
_CHARACTERS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "char": lambda text: _spaces(text).str.replace_all(" ", "", literal=True),
    "jiwer characters": _stripped,
    "normalized characters": lambda text: _stripped(_normalized(text).str.replace_all("  +", " ")),
}


@dataclass(frozen=True)
class Tokenizer:
    name: str
    lowercase: bool = False

    @property
    def by_character(self) -> bool:
        """Whether every character of a prepared text is a token. Otherwise spaces separate the tokens."""
        return self.name in _CHARACTERS

    def prepared(self, texts: pl.Series) -> pl.Series:
        """A missing text is an empty one."""
        text = pl.first().fill_null("")
        prepare = _CHARACTERS[self.name] if self.by_character else _WORDS[self.name]
        return texts.to_frame().select(prepare(text.str.to_lowercase() if self.lowercase else text)).to_series()

    def words(self, texts: pl.Series) -> pl.Series:
        """A list of tokens for each text."""
        return self.prepared(texts).str.extract_all("(?s)." if self.by_character else "[^ ]+")
