"""What the first release's docs offered to programs."""

import subprocess
import sys
from pathlib import Path

from tests.serving import environment, serve_toy

HERE = Path(__file__).parent

PRINTED = """\
[('help', 'ana'), ('help', 'bo')]
refused
True
['how do I mount a disk?']
q ['q', 'a']
correction
['hello', 'message', 'message', 'moved']
409 id_conflict
['q', 'a']
"""


def test_a_program_written_against_it_prints_the_same(tmp_path):
    with serve_toy() as url:
        command = [sys.executable, HERE / "program.py", url, tmp_path / "log.csv"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=240, check=False)
    assert done.stdout == PRINTED, done.stderr
