import re
import subprocess
import sys

from tests.api.calling import connect_http, post_all
from tests.serving import serve_toy

# Whether a cursor, a file or a parent is valid cannot be said in a schema.
CONFIG = """
[checks.positive_data_acceptance]
enabled = false

[[operations]]
include-operation-id = ["post_message", "post_batch", "edit_message", "update_thread"]
checks.positive_data_acceptance.enabled = true
"""


def test_schemathesis_finds_no_answer_that_breaks_the_spec(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with serve_toy(api_key=["k"]) as url, connect_http(url, headers={"Authorization": "Bearer k"}) as client:
        post_all(client, "/channels/%23ubuntu", [{"id": n, "author": "ana", "text": "hi"} for n in (1, 2)])
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", "--no-color"]
        command += ["--header", "Authorization: Bearer k", "--request-timeout", "60", "--suppress-health-check", "all"]
        command += ["--phases", "examples,fuzzing", "--max-examples", "5", "--generation-deterministic"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"Tested: (\d+)", result.stdout)[1]) >= 25
