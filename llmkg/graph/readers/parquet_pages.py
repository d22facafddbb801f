"""What a Parquet file would expand to, from the page headers, which polars does not show.

The footer has totals too, but a decoder goes by the pages, and a bomb's footer may understate them.
"""

import io
from typing import Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET = range(1, 11)
_STRUCT = 12


def expansion(data: bytes) -> tuple[int, int]:
    """Count the decompressed bytes, and the values of the longest column.

    Data that is not Parquet raises ValueError.
    """
    if not data.endswith(b"PAR1"):
        raise ValueError("it does not end as a Parquet file does")
    file = io.BytesIO(data)
    file.seek(len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    size, stored = 0, 0
    values: dict[int, int] = {}
    try:
        # The numbers are those of the fields in the format's `parquet.thrift`.
        for row_group in _read(file, _STRUCT)[4]:
            for column, chunk in enumerate(row_group[1]):
                length, first_data, dictionary = chunk[3][7], chunk[3][9], chunk[3].get(11)
                if (stored := stored + abs(length)) > len(data):
                    raise ValueError("its columns overlap")
                end = file.seek(dictionary or first_data) + length
                while file.tell() < end:
                    page = _read(file, _STRUCT)
                    size += abs(page[2])
                    count = (page.get(5) or page.get(8) or {1: 0})[1]
                    values[column] = values.get(column, 0) + abs(count)
                    file.seek(abs(page[3]), io.SEEK_CUR)
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError("its headers are damaged") from error
    return size, max(values.values(), default=0)


def _read(file: io.BytesIO, kind: int) -> Any:
    """Read a value in Thrift's compact protocol. A structure is a dict by field number."""
    if kind in (_I16, _I32, _I64):
        number = _varint(file)
        return number >> 1 ^ -(number & 1)
    if kind in (_LIST, _SET):
        length, item = divmod(file.read(1)[0], 16)
        return [_read(file, item) for _ in range(_varint(file) if length == 15 else length)]
    if kind == _STRUCT:
        fields, field = {}, 0
        while header := file.read(1)[0]:
            step, item = divmod(header, 16)
            field = field + step if step else _read(file, _I16)
            fields[field] = None if item in (_TRUE, _FALSE) else _read(file, item)
        return fields
    length = _varint(file) if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
    if len(file.read(length)) < length:
        raise IndexError
    return None


def _varint(file: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise OverflowError
