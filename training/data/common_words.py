"""Makes the anonymizer's list of words that are seldom names.

python -m unbraid.training.data.common_words CORPORA > formats/anonymize/common_words.txt
"""

import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from ...formats import read

_FOLDERS = ("modern/unlabelled/*.gz", "modern/train/*.gz", "discord/train/*.gz")
_WITHIN_SENTENCE = re.compile(r"(?<=\w )[^\W\d_]{2,20}(?=[ .,?!]|$)")
_WRITERS, _WRITERS_OF_A_NICK = 8, 120


def common_words(data: Path) -> list[str]:
    """Those that many people write in lower case. A word that is also in someone's name needs many more of them."""
    lower, upper, names = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set), set[str]()
    for record in (record for pattern in _FOLDERS for path in data.glob(pattern) for record in read(path)):
        message = record.message
        names.update(re.findall(r"[^\W\d_]+", message.author.lower()))
        for word in _WITHIN_SENTENCE.findall(message.text) if message.kind != "system" else ():
            (lower if word.islower() else upper)[word.lower()].add(message.author)
    return sorted(
        word
        for word, writers in lower.items()
        if len(writers) >= max(len(upper[word]) / 2, _WRITERS_OF_A_NICK if word in names else _WRITERS)
    )


if __name__ == "__main__":
    print(textwrap.fill(" ".join(common_words(Path(sys.argv[1]))), 120))
