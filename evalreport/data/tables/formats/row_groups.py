"""The sizes of a Parquet file's row groups, from its footer. polars does not tell them."""

import io
from collections.abc import Collection
from typing import IO, Any, NamedTuple

# The numbers of the fields in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _ROWS, _METADATA, _PATH, _UNPACKED, _STORED = 4, 1, 3, 3, 3, 6, 7
_FIRST_PAGE, _DICTIONARY_PAGE, _PAGE_SIZE = 9, 11, 2
_SMALL_COLUMN = 8 << 20
# The types of Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


class RowGroup(NamedTuple):
    rows: int
    stored: int
    """The bytes in the file, with the room to unpack a large first page, such as a dictionary."""
    unpacked: int
    """The bytes without compression."""


def row_groups(file: IO[bytes], size: int, names: Collection[str]) -> list[RowGroup]:
    """What these columns take. Nothing if the footer is damaged or encrypted, which reading the rows will report."""

    def sizes(group: Any) -> RowGroup:
        stored = unpacked = 0
        for column in (one[_METADATA] for one in group[_COLUMNS] if one[_METADATA][_PATH][0].decode().strip() in names):
            stored, unpacked = stored + column[_STORED], unpacked + column[_UNPACKED]
            if column[_UNPACKED] > _SMALL_COLUMN:
                file.seek(column.get(_DICTIONARY_PAGE) or column[_FIRST_PAGE])
                stored += 2 * _value(file, _STRUCT)[_PAGE_SIZE]
        return RowGroup(group[_ROWS], stored, unpacked)

    try:
        file.seek(size - 8)
        file.seek(size - 8 - (length := int.from_bytes(file.read(4), "little")))
        footer = io.BytesIO(file.read(length))
        for field, kind in _fields(footer):
            if field == _ROW_GROUPS:  # one at a time, since there may be millions of columns in all
                return [sizes(_value(footer, _STRUCT)) for _ in range(_list_header(footer)[0])]
            _value(footer, kind)
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        pass
    return []


def _fields(content: IO[bytes]) -> Any:
    """The number and type of each field of a Thrift struct. The caller reads its value."""
    field = 0
    while header := content.read(1)[0]:
        field = field + (header >> 4) if header >> 4 else _value(content, _I16)
        yield field, header & 15


def _list_header(content: IO[bytes]) -> tuple[int, int]:
    length, kind = divmod(content.read(1)[0], 16)
    return _unsigned(content) if length == 15 else length, max(kind, _BYTE)


def _value(content: IO[bytes], kind: int) -> Any:
    if _I16 <= kind <= _I64:
        return (zigzag := _unsigned(content)) >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        return {field: _value(content, of_field) for field, of_field in _fields(content)}
    if kind in (_LIST, _SET):
        length, of_items = _list_header(content)
        return [_value(content, of_items) for _ in range(length)]
    if kind in (_BYTE, _DOUBLE):  # these and the booleans are only passed over
        return content.read(1 if kind == _BYTE else 8)[0]
    return content.read(_unsigned(content)) if kind == _BINARY else None


def _unsigned(content: IO[bytes]) -> int:
    number = shift = 0
    while (byte := content.read(1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift
