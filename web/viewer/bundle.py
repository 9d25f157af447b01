"""Joins JavaScript modules into one script, so that a page is one file and needs no build step.

It knows the two forms that the sources use: `import { a, b } from "./c.js";` and `export` before a declaration.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)


def bundle(entry: Path) -> str:
    names: dict[Path, str] = {}
    scopes: list[str] = []

    def include(path: Path) -> str:
        if path not in names:
            source = path.read_text(encoding="utf-8")
            exports = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _IMPORT.sub(lambda line: f"const {line[1]} = {include((path.parent / line[2]).resolve())};", source)
            body = _EXPORT.sub(r"\1", body)
            names[path] = f"module{len(names)}"
            scopes.append(f"const {names[path]} = (() => {{\n{body}return {{ {exports} }};\n}})();\n")
        return names[path]

    include(entry)
    return "".join(scopes)
