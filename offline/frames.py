"""Data frames in and out. Neither pandas nor Polars is imported, unless the caller has passed one of its frames."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from ..formats.readers.columns import ColumnMap
from ..schema import StoredMessage, UnbraidError

RESULTS = ("parent_id", "thread_id", "confidence")


def is_frame(source: object) -> bool:
    return any(kind.__name__ == "DataFrame" and _library(kind) in ("pandas", "polars") for kind in type(source).__mro__)


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


class Frame:
    def __init__(self, frame: Any, mapping: Mapping[str, str]) -> None:
        self._pandas = hasattr(frame, "iloc")
        if len(set(map(str, frame.columns))) < len(frame.columns):
            raise UnbraidError("the frame has two columns of one name; rename one")
        if set(RESULTS) <= set(frame.columns) and not set(RESULTS) & set(mapping.values()):
            # An earlier result, whose guesses would be read as native links.
            frame = frame[[name for name in frame.columns if name not in RESULTS]]
        self._frame = frame
        self._id_column = ColumnMap(map(str, frame.columns), mapping).name_of("id")

    def rows(self) -> list[dict[str, Any]]:
        if not self._pandas:
            return list(self._frame.to_dicts())
        frame = self._frame.rename(columns=str)
        if frame.index.dtype.kind == "M" and ColumnMap(frame.columns, {}).name_of("timestamp") is None:
            frame = frame.assign(timestamp=frame.index)
        return list(frame.to_dict("records"))

    def with_results(self, decided: Mapping[int, StoredMessage], kept: list[int]) -> Any:
        """The `kept` rows. Parents and threads are values of the frame's id column, or else of its index."""
        row_of = {(message.channel, message.id): row for row, message in decided.items()}
        messages = [decided.get(row) for row in kept]
        parents = [each and row_of.get((each.channel, each.parent_id or "")) for each in messages]
        threads = [each and row_of.get((each.channel, each.thread_id or "")) for each in messages]
        confidences = [each and each.confidence for each in messages]
        frame = self._frame.iloc[kept] if self._pandas else self._frame[kept]
        given = {name: f"{name}_given" for name in RESULTS if name in frame.columns}
        names = self._names(decided)
        if self._pandas:
            pandas = import_module("pandas")
            parent, thread = (
                names.take([-1 if row is None else row for row in rows], allow_fill=True) for rows in (parents, threads)
            )
            confidence = pandas.array(confidences, "Float64").to_numpy("float64", na_value=float("nan"))
            return frame.rename(columns=given).assign(parent_id=parent, thread_id=thread, confidence=confidence)
        polars = import_module("polars")
        parent, thread = (names.gather(polars.Series(rows, dtype=polars.Int64)) for rows in (parents, threads))
        confidence = polars.Series(confidences, dtype=polars.Float64)
        return frame.rename(given).with_columns(parent_id=parent, thread_id=thread, confidence=confidence)

    def _names(self, decided: Mapping[int, StoredMessage]) -> Any:
        """What stands for each row. Where ids are missing or repeated, they are text, as a CSV's would be."""
        frame, size = self._frame, len(self._frame)
        library = import_module("pandas" if self._pandas else "polars")
        column = next((name for name in frame.columns if str(name) == self._id_column), None)
        if column is None:
            labelled = self._pandas and frame.index.is_unique and frame.index.nlevels == 1
            names = frame.index if labelled else library.Series(range(size))
        else:
            names, given = frame[column], list(frame[column])
            if any("~" in each.id and each.id != str(given[row]) for row, each in decided.items()):
                names = library.Series([decided[row].id if row in decided else None for row in range(size)])
        return library.Series(names).convert_dtypes().array if self._pandas else names
