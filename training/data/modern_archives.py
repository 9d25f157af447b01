"""Makes the `modern` corpus, by joining its labels to the public archives that hold its messages.

The labels are model-labelled. They are kept as ids without text, one line of JSON for each of the corpus's files.
"""

import argparse
import csv
import gzip
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...formats import FormatError, read
from .modern import ENDING, SHIPPED, read_rows

LABELS = SHIPPED / f"modern{ENDING}"
_PUBLISHED = ("id", "label", "reply_to", "in_thread", "bot")

Texts = dict[str, dict[str, Any]]
"""By id: a message's author, text and timestamp."""


class PublicArchive(NamedTuple):
    repository: str
    commit: str
    files: str
    """Where its messages are, in a clone."""

    @property
    def folder(self) -> str:
        return self.repository.rpartition("/")[2]


ARCHIVES = {
    "gitter": PublicArchive("freeCodeCamp/gitter-history", "dfa9f22", "archives/{room}.tsv"),
    "telegram": PublicArchive("qaload/qa_load", "8ae13a7", "20*/messages*.html"),
    "slack": PublicArchive("haskell-jp/slack-log", "706b0be", "docs/json/C*/**/*.json"),
    "zulip": PublicArchive("NCAR/zulip-archive", "9099449", "zulip_json/*/*.json"),
}


def publish(corpus: Path, labels: Path = LABELS) -> None:
    """Gitter's unlabelled rooms are left out: they have no native links, and no recipe reads them."""
    paths = [path for path in sorted(corpus.glob(f"*/*{ENDING}")) if not path.match("unlabelled/gitter-*")]
    files = [
        {
            "file": f"{path.parent.name}/{path.name}",
            "messages": [{key: row[key] for key in _PUBLISHED if key in row} for row in read_rows(path)],
        }
        for path in paths
    ]
    _write_rows(labels, files)


def join(clones: Path, corpus: Path, labels: Path = LABELS) -> Iterator[str]:
    """Writes each file whose messages are all in the clones, and says what is wrong with each other one."""
    texts_in = cache(_texts)
    for entry in read_rows(labels):
        target, messages = corpus / entry["file"], entry["messages"]
        platform, _, room = re.sub(r"(-\d+)?\.jsonl\.gz$", "", target.name).partition("-")
        archive = ARCHIVES[platform]
        clone, files = clones / archive.folder, archive.files.format(room=room)
        texts = texts_in(clone, files)
        if missing := sum(message["id"] not in texts for message in messages):
            yield (
                f"{entry['file']}: {missing} of its {len(messages)} messages are not in {clone / files};"
                f" clone https://github.com/{archive.repository} there, and check out {archive.commit}"
            )
        else:
            _write_rows(target, ({"id": each["id"]} | texts[each["id"]] | each for each in messages))


def _write_rows(path: Path, rows: Iterable[object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(b"".join(orjson.dumps(row) + b"\n" for row in rows), mtime=0))


def _texts(clone: Path, files: str) -> Texts:
    texts: Texts = {}
    for path in sorted(clone.glob(files)):
        texts |= _gitter_texts(path) if path.suffix == ".tsv" else _exported_texts(path)
    return texts


def _gitter_texts(path: Path) -> Texts:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = [row for row in csv.reader(file, delimiter="\t") if len(row) == 7]
    return {
        key: {"author": author, "text": text, "timestamp": datetime.fromisoformat(sent).timestamp()}
        for _, _, sent, _, author, key, text in rows
    }


def _exported_texts(path: Path) -> Texts:
    texts = {}
    with suppress(FormatError):  # a page may be empty; if it is needed, `join` misses its messages and says so
        for message in (record.message for record in read(path)):
            assert message.id and message.timestamp
            texts[message.id] = {
                "author": message.author,
                "text": message.text,
                "timestamp": message.timestamp.timestamp(),
            }
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help=f"holds {', '.join(each.folder for each in ARCHIVES.values())}")
    parser.add_argument("corpus", type=Path, help="the folder to write, such as data/modern")
    options = parser.parse_args()
    if faults := list(join(options.clones, options.corpus)):
        sys.exit("\n".join([*faults, f"{len(faults)} files were not written, so scores will differ from the docs'."]))
    print(f"The corpus is in {options.corpus}.")


if __name__ == "__main__":
    main()
