"""A corpus's report as tables of plain text."""

from collections.abc import Iterator, Mapping, Sequence

from ...schema.text import count
from .metrics import LONG
from .report import Report

_NAMES = {
    "link": "link",
    "self_link": "self-link",
    "exact": "exact match",
    "vi": "VI",
    "ari": "ARI",
    "one_to_one": "one-to-one",
    "right_thread": "right thread",
}
_RATES = ("precision", "recall", "f1")


def render(heading: str, report: Report) -> str:
    logs = count(report["logs"], "log")
    given = f", of which {report['given']:,} are native replies, and not scored as links" * bool(report["given"])
    return "\n\n".join([f"{heading}: {logs}, {report['lines']:,} labelled lines{given}", *_sections(report)])


def _sections(report: Report) -> Iterator[str]:
    yield _scores(report)
    yield _beside_rules(report)
    if long := report["long_threads"]["count"]:
        each = report["long_threads"]["swallowed"] / long
        yield f"{count(long, 'thread')} of {LONG} lines or more, with {each:.2f} other labelled threads in each"
    if kinds := report.get("self_link_kinds"):
        gold = sum(kind["gold"] for kind in kinds.values()) or 1
        rows = [[name, *_cells(kind), f"{kind['gold'] / gold:.0%}"] for name, kind in kinds.items()]
        yield _table(["self-links", "precision", "recall", "F1", "of gold"], rows)
        yield _side_by_side("with gold self-links given", {"as is": report, "given": report["gold_self_links"]})
    if calibration := report.get("calibration"):
        yield f"expected calibration error: {calibration['expected_error']:.3f}"
    if against := report.get("against"):
        yield _comparison(f"against {against['source']}", ("this", "other"), report, against)
    if review := report.get("review"):
        title = f"after the reviewer {review['source']}, which reads later messages"
        yield _comparison(title, ("reviewed", "online"), review, review["online"])
    if reveal := report.get("reveal"):
        title = f"with {reveal['revealed']:,} gold links revealed, the other {reveal['with']['lines']:,} lines"
        yield _side_by_side(title, {name: reveal[name] for name in ("without", "with")})
    if rename := report.get("rename"):
        title = f"with other nicks, {rename['changed']:.1f}% of {rename['messages']:,} parents change"
        yield _side_by_side(title, {"as is": report, "renamed": rename["renamed"]})


def _scores(report: Report) -> str:
    intervals = report["intervals"]
    rows = [
        [name, *_cells(report[key]), _interval(intervals.get(key))] for key, name in _NAMES.items() if key in report
    ]
    return _table(["", "precision", "recall", "F1/score", "95% interval" if intervals else ""], rows)


def _beside_rules(report: Report) -> str:
    keys = [key for key in ("link", "start", "ari", "exact") if key in report]
    rows = [
        [name, f"{each['threads']['predicted']:,}", *(_value(each[key]) for key in keys)]
        for name, each in {"this": report, **report["rules"]}.items()
    ]
    labels = ["the labels", f"{report['threads']['gold']:,}", *[""] * len(keys)]
    names = ["start F1" if key == "start" else _label(key, report) for key in keys]
    return _table(["beside simple rules", "threads", *names], [*rows, labels])


def _comparison(title: str, names: tuple[str, str], report: Report, against: Report) -> str:
    intervals = against["difference_intervals"]
    rows = [
        [_label(key, report), _value(report[key]), _value(against[key]), f"{gain:+.2f}", _interval(intervals.get(key))]
        for key, gain in against["difference"].items()
    ]
    header = ["", *names, "difference", "95% interval" if intervals else ""]
    lines = [title, _table(header, rows)]
    if test := against.get("mcnemar"):
        lines.append(
            f"McNemar's test: {test['only_first']} gold links found only by the first, "
            f"{test['only_second']} only by the second, p = {test['p']:.3g}"
        )
    else:
        lines.append("McNemar's test is left out: it needs links from the gold and from both systems")
    return "\n".join(lines)


def _side_by_side(title: str, columns: Mapping[str, Report]) -> str:
    first, *_ = reports = list(columns.values())
    rows = [[_label(key, first), *(_value(each[key]) for each in reports)] for key in _NAMES if key in first]
    return f"{title}\n{_table(['', *columns], rows)}"


def _label(key: str, report: Report) -> str:
    return _NAMES[key] + " F1" * isinstance(report[key], dict)


def _value(figure: Report | float) -> str:
    return _cells(figure)[-1]


def _cells(figure: Report | float) -> list[str]:
    return [f"{figure[rate]:.2f}" for rate in _RATES] if isinstance(figure, dict) else ["", "", f"{figure:.2f}"]


def _interval(bounds: Sequence[float] | None) -> str:
    return f"{bounds[0]:.1f} to {bounds[1]:.1f}" if bounds else ""


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) + 2 for cell in column) for column in zip(header, *rows, strict=True)]
    lines = (
        name.ljust(max(widths[0] - 2, 14)) + "".join(map(str.rjust, cells, widths[1:]))
        for name, *cells in (header, *rows)
    )
    return "\n".join(line.rstrip() for line in lines)
