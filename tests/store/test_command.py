import subprocess

import pytest

from tests.redis_servers import PATIENCE
from tests.serving import UNBRAID, environment, refusal_of
from tests.store.chat import open_chat


async def test_a_worker_takes_its_settings_from_variables_and_leaves_cleanly_on_sigterm(single):
    single.flush()
    variables = environment(UNBRAID_REDIS_URL=single.url, UNBRAID_DEVICE="cpu")
    async with open_chat(single.url, worker=False) as chat:
        with subprocess.Popen([*UNBRAID, "worker"], env=variables) as process:
            try:
                await chat.say("ana", "hello", "1")
                assert (await chat.get("1", wait=4 * PATIENCE)).model.startswith("default@")
            finally:
                process.terminate()
        assert (process.returncode, (await chat.store.health()).workers) == (0, [])


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ([], "--redis-url (or UNBRAID_REDIS_URL)"),
        (["--redis-url", "localhost"], "redis://HOST:PORT"),
        (["--redis-url", "memory://"], "cannot be shared"),
        (["--redis-url", "unix:///none", "--lease-seconds", "nan"], "--lease-seconds"),
    ],
)
def test_a_wrong_setting_is_one_line_that_names_it(flags, named):
    assert named in refusal_of("worker", *flags)
