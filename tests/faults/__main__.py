"""The long fault run: every fault, again and again, on one Redis, under Sentinel and on a Cluster."""

import argparse
import sys
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.faults.fleet import FAILOVERS, FAULTS
from tests.faults.run import SERVERS, Report, fault_run
from tests.store.chat import conversation, line
from unbraid.formats import read

_PROMISED_SECONDS = 10
_MESSAGES_A_ROUND = 10_000


def _show(servers: str, report: Report) -> list[str]:
    seconds = defaultdict(list)
    for fault, taken in sorted(report.recoveries):
        seconds[fault].append(taken)
    print(f"\n{servers}, {report.messages:,} messages: seconds to resume (median, longest)")
    for fault, taken in seconds.items():
        print(f"  {fault.replace('_', ' '):<20}{median(taken):6.1f}{max(taken):6.1f}")
    slow = [f"{fault} took {max(taken):.1f} s" for fault, taken in seconds.items() if max(taken) > _PROMISED_SECONDS]
    return [f"{servers}: {complaint}" for complaint in report.violations + slow]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, help="a chat file or folder; without it, the chat is made up")
    parser.add_argument("--model", help="a checkpoint's name or folder; without it, the tests' torch-free model")
    parser.add_argument("--servers", nargs="+", choices=SERVERS, default=list(SERVERS), help="how Redis is set up")
    parser.add_argument("--rounds", type=int, default=3, help="how often each fault strikes")
    parser.add_argument("--channels", type=int, default=8, help="each has one client and one feed")
    parser.add_argument("--seed", type=int, default=0, help="fixes the faults' order and victims")
    options = parser.parse_args()
    size, model = options.rounds * _MESSAGES_A_ROUND, options.model
    if options.data is None:
        logs = [conversation(size, options.seed + number) for number in range(options.channels)]
    else:
        lines = cycle(record.message for record in read(options.data))
        logs = [
            [
                line(each.author, each.text, str(n), kind=each.kind, timestamp=20 * n)
                for n, each in enumerate(islice(lines, size))
            ]
            for _ in range(options.channels)
        ]
    complaints = []
    for servers in options.servers:
        faults = [*FAULTS, *([] if servers == "single" else FAILOVERS)] * options.rounds
        with TemporaryDirectory() as folder:
            complaints += _show(servers, fault_run(Path(folder), servers, faults, logs, options.seed, model))
    if complaints:
        sys.exit("\n".join(complaints))
    print("\nEvery acknowledged message was there once, in order, with a calm run's parent, and in its feed.")


if __name__ == "__main__":
    main()
