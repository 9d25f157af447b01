"""CSV that a spreadsheet opens without running any of it."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from .controls import escape_controls

_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00]*[=+\-@＝＋－＠])")


def guard(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: object) -> str:
    if value is None or value == []:
        return ""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return guard(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def write_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], out: TextIO) -> None:
    # Quoting every cell keeps a spreadsheet that splits on semicolons from finding a formula inside one.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    out.write(",".join(columns) + "\r\n")
    shown = escape_controls if out.isatty() else str
    writer.writerows([shown(_cell(row[column])) for column in columns] for row in rows)
