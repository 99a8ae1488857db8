"""Writes rows as CSV in which text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

BYTE_ORDER_MARK = "\ufeff".encode()
"""Without it, Excel reads a file in the machine's old code page."""
_FORMULA = re.compile(r"[\t\r\n']|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet would make 007 a number, and the address 1:2 or the name 3-4 a time or a date.
_NUMBER_OR_DATE = re.compile(r"(?i)[\d\s.,:/%e+-]+|true|false")


def to_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    """Return one line for each row. Text that would be taken for a formula or a number begins with an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode(errors="replace")


def header(columns: Sequence[str]) -> bytes:
    return to_csv([{name: name for name in columns}], columns)


def _cell(value: Any) -> Any:
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (_FORMULA.match(value) or _NUMBER_OR_DATE.fullmatch(value)):
        return f"'{value}"
    return value
