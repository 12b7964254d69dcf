"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from evalreport.data.spelling import NO_VALUE

NOT_AVAILABLE = ["", "\\n", *sorted(NO_VALUE)]
_OTHER = {".": ",", ",": "."}
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc})"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SET_DECIMAL = """Say which with `read: {decimal: ","}` or `read: {decimal: "."}`."""


@dataclass
class CellError(Exception):
    """A value that cannot be read. Whoever knows the row's file and line turns it into a refusal."""

    row: int
    complaint: str
    ambiguous: bool = False
    path: str = ""
    """For a nested value, what could follow the column's name to choose one part of it."""

    def about(self, cells: pl.Series, name: str) -> str:
        is_shown = cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)
        value = repr(str(cells[self.row])[:80]) if is_shown else f"this {cells.dtype}"
        advice = f" Name one with a dotted path, such as `{name}{self.path}`." if self.path else ""
        return f"{value} {self.complaint}{advice}"


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells use, if they leave no doubt."""
    marks = {
        match[1]
        for cell in cells
        if (match := re.fullmatch(r"[-+]?\d+([.,])\d+([eE][-+]?\d+)?", cell)) and not re.match(_EITHER_WAY, cell)
    }
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(text: pl.Series, declared: str | None, seen: str | None) -> pl.Series:
    """Float64, null where missing. `declared` is the config's decimal mark, and `seen` the file's."""
    if "," not in (declared, seen):
        plain = _cast(text)
        if plain.null_count() == text.null_count() or is_absent(text.filter(plain.is_null())).all():
            return plain.fill_nan(None)
    present = ~is_absent(text)
    if (signs := text.str.extract(f"({_CURRENCY})")).count():
        if len(other := (signs != (sign := signs.drop_nulls()[0])).arg_true()):
            raise CellError(other[0], f"is in another currency than {sign}. Convert the column to one.")
        seen = seen or ("." if sign in ("$", "£", "¥", "₹") else None)
        text = text.str.replace(rf"\s*{_CURRENCY}\s*", "").str.replace(r"^\((.*)\)$", "-$1")  # (5.00) is a debit
    readings, failures = {}, {}
    for mark in declared or ".,":
        readings[mark] = _read(text, mark)
        failures[mark] = (readings[mark].is_null() & present).arg_true()
    possible = [mark for mark in readings if failures[mark].is_empty()]
    if not possible:
        raise _not_a_number(failures, declared)
    if len(possible) == 2 and (differ := (readings["."] != readings[","]) & present).any():
        row = differ.arg_true()[0]
        # Beside decimal commas, 1.234 may still be a column that another program wrote.
        if seen is None or (seen == "," and "." in text[row]):
            raise CellError(row, "may have a decimal mark or a thousands separator. " + _SET_DECIMAL, ambiguous=True)
        return readings[seen].fill_nan(None)
    return readings[possible[0]].fill_nan(None)


def _not_a_number(failures: dict[str, pl.Series], declared: str | None) -> CellError:
    likelier = min(failures.values(), key=len)
    if declared:
        return CellError(likelier[0], f"is not a number with the `read.decimal` mark '{declared}'. Correct either.")
    if len(hopeless := failures["."].filter(failures["."].is_in(failures[","].implode()))):
        return CellError(
            hopeless[0], "is not a number. Correct it, or list it in `read.null_values` if it means missing."
        )
    return CellError(likelier[0], "has another decimal mark than the rest of its column. Use one.", ambiguous=True)


def _cast(text: pl.Series) -> pl.Series:
    """A query uses every core, where Series.cast uses one."""
    if len(text) < 50_000:
        return text.cast(pl.Float64, strict=False)
    return text.to_frame().lazy().cast(pl.Float64, strict=False).collect().to_series()


def is_absent(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(NOT_AVAILABLE).fill_null(True)


def _read(text: pl.Series, mark: str) -> pl.Series:
    """Null where a value is no number with this decimal mark."""
    other = _OTHER[mark]
    plain = text.str.replace(",", ".", literal=True) if mark == "," else text
    numbers = _cast(plain).set(text.str.contains(other, literal=True).fill_null(False), None)
    rest = (numbers.is_null() & text.is_not_null()).arg_true()
    if rest.is_empty():
        return numbers
    # Weka puts a star before the score of the predicted class.
    cell = (
        pl.first()
        .str.strip_chars()
        .str.strip_prefix("*")
        .str.replace("−", "-", literal=True)
        .str.replace(r"\s*%$", "e-2")
    )
    between = rf"[{other}\s'’]"
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({between}\d{{3}})+([{mark}]\d*)?(e-2)?$")
    bare = (
        pl.when(grouped)
        .then(cell.str.replace_all(between, ""))
        .when(~cell.str.contains(other, literal=True))
        .then(cell)
    )
    spelt_out = text.gather(rest).to_frame("cell").select(bare.str.replace(",", ".", literal=True)).to_series()
    return numbers.scatter(rest, spelt_out.cast(pl.Float64, strict=False))


def wide_integers(integers: pl.Series) -> pl.Series:
    """Casts to a wide signed type, since narrow and unsigned integers would wrap around in arithmetic."""
    return integers.cast(pl.Int128 if integers.dtype in (pl.UInt64, pl.Int128) else pl.Int64)


def retype(text: pl.Series, declared: str | None, seen: str | None) -> pl.Series:
    """Booleans, integers or floats if every value is one, else the text itself."""
    if not (first := text.head(1000).filter(~is_absent(text.head(1000))).head(1)).is_empty():
        if first[0].lower() in ("true", "false"):
            return _booleans(text)
        if not re.search(r"\d|inf", first[0], re.IGNORECASE):
            return text
    if text.str.contains(r"^\s*[-+]?0\d|^\d{19,}$").any():
        return text
    # Finding that a value is no number in any spelling is slow, so a column's first rows are tried first.
    for part in [text.head(1000), text] if len(text) > 1000 else [text]:
        try:
            numbers = parse_numbers(part, declared, seen)
        except CellError as error:
            if not error.ambiguous:
                return text
            if part is text:
                raise
    if numbers.null_count() == len(numbers):
        return text
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == numbers.null_count() else numbers


def _booleans(text: pl.Series) -> pl.Series:
    lower = text.str.to_lowercase()
    truth = lower.replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)
    return truth if (truth.is_not_null() | is_absent(text)).all() else text
