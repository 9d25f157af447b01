"""Arrays that are slow to make, kept on disk by what they were made from."""

import functools
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...models.state.window import Array
from ...models.text.sentences import Encoder
from .logs import Log


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def digest_of_logs(logs: Sequence[Log], *parts: object) -> str:
    texts = [[(m.author, m.text, m.kind, m.timestamp) for m in log.messages] for log in logs]
    labels = [(log.threads, {line: sorted(parents) for line, parents in log.links.items()}) for log in logs]
    return digest(texts, labels, *parts)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str, make: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
        """The arrays are mapped, so that several runs share one copy in memory."""
        entry = self.folder / name
        if not entry.is_dir():
            arrays = make()
            draft = self.folder / f".{name}.{os.getpid()}"
            draft.mkdir(parents=True, exist_ok=True)
            for key, array in arrays.items():
                np.save(draft / key, array, allow_pickle=False)
            try:
                draft.rename(entry)
            except OSError:  # another run made the same entry meanwhile
                shutil.rmtree(draft)
        return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in entry.glob("*.npy")}


class CachedEncoder:
    """A sentence encoder that encodes each sentence once, across runs. It is loaded only if one is new."""

    def __init__(self, load: Callable[[], Encoder], cache: Cache) -> None:
        self._load, self._cache = functools.cache(load), cache
        self._known: dict[bytes, Array] = {}
        for folder in cache.folder.glob("[!.]*"):
            shard = cache.get(folder.name, dict)
            vectors = np.array(shard["vectors"])  # a mapped array holds its file open, and there may be thousands
            self._known.update(zip(shard["keys"].tolist(), vectors, strict=True))

    def __call__(self, sentences: Sequence[str]) -> Array:
        keys = [hashlib.md5(each.encode(errors="replace")).hexdigest().encode() for each in sentences]
        if missing := {key: sentence for key, sentence in zip(keys, sentences, strict=True) if key not in self._known}:
            shard = {
                "keys": np.array(list(missing)),
                "vectors": self._load()(list(missing.values())).astype(np.float16),
            }
            self._cache.get(digest(list(missing)), lambda: shard)
            self._known.update(zip(missing, shard["vectors"], strict=True))
        return np.array([self._known[key] for key in keys], np.float32)
