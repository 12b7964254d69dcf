"""The sizes of a Parquet file's row groups, from its footer. polars does not tell them."""

import io
from collections import Counter
from typing import IO, Any, NamedTuple

# The numbers of the fields in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _ROWS, _METADATA, _PATH, _UNPACKED, _STORED = 4, 1, 3, 3, 3, 6, 7
_FIRST_PAGE, _DICTIONARY_PAGE, _PAGE_SIZE = 9, 11, 2
_SMALL_COLUMN = 8 << 20
# The types of Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


class RowGroup(NamedTuple):
    rows: int
    stored: Counter[str]
    """The bytes of each column in the file, with the room to unpack a large first page, such as a dictionary."""
    unpacked: Counter[str]
    """The bytes of each column without compression."""


def row_groups(file: IO[bytes], size: int) -> list[RowGroup]:
    """Nothing if the footer is damaged or encrypted, which reading the rows will report."""
    try:
        file.seek(size - 8)
        length = int.from_bytes(file.read(4), "little")
        file.seek(size - 8 - length)
        footer = _Thrift(io.BytesIO(file.read(length)))
        for field, kind in footer.fields():
            if field == _ROW_GROUPS:
                return [_sizes(footer.value(_STRUCT), file) for _ in range(footer.list_header()[0])]
            footer.value(kind)
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        pass
    return []


def _sizes(described: Any, file: IO[bytes]) -> RowGroup:
    group = RowGroup(described[_ROWS], Counter(), Counter())
    for column in described[_COLUMNS]:
        metadata = column[_METADATA]
        name = metadata[_PATH][0].decode().strip()
        group.stored[name] += metadata[_STORED]
        group.unpacked[name] += metadata[_UNPACKED]
        if metadata[_UNPACKED] > _SMALL_COLUMN:
            file.seek(metadata.get(_DICTIONARY_PAGE) or metadata[_FIRST_PAGE])
            group.stored[name] += 2 * _Thrift(file).value(_STRUCT)[_PAGE_SIZE]
    return group


class _Thrift:
    def __init__(self, content: IO[bytes]) -> None:
        self._read = content.read

    def fields(self) -> Any:
        """The number and type of each field of a struct. The caller reads its value."""
        field = 0
        while header := self._read(1)[0]:
            field = field + (header >> 4) if header >> 4 else self.value(_I16)
            yield field, header & 15

    def list_header(self) -> tuple[int, int]:
        length, kind = divmod(self._read(1)[0], 16)
        return self._unsigned() if length == 15 else length, _BYTE if kind <= _FALSE else kind

    def value(self, kind: int) -> Any:
        if _I16 <= kind <= _I64:
            return (zigzag := self._unsigned()) >> 1 ^ -(zigzag & 1)
        if kind == _STRUCT:
            return {field: self.value(of_field) for field, of_field in self.fields()}
        if kind == _BINARY:
            return self._read(self._unsigned())
        if kind in (_LIST, _SET):
            length, of_items = self.list_header()
            return [self.value(of_items) for _ in range(length)]
        if kind in (_TRUE, _FALSE):
            return kind == _TRUE
        return self._read({_BYTE: 1, _DOUBLE: 8}[kind])[0]  # nothing that is wanted has these types, or any other

    def _unsigned(self) -> int:
        number = shift = 0
        while (byte := self._read(1)[0]) >= 128:
            number, shift = number | (byte - 128) << shift, shift + 7
        return number | byte << shift
