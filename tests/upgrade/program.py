"""A program that follows the first release's docs. It takes a server, and a file to write."""

import asyncio
import sys
from pathlib import Path

from unbraid import Disentangler
from unbraid.client import AsyncClient, Client, ServiceError
from unbraid.formats import FormatError, ReadOptions, read

url, log = sys.argv[1], Path(sys.argv[2])

log.write_text("who,said,id\nana,how do I mount a disk?,1\nbo,ana: use udisks,2\n")
options = ReadOptions(channel="help", columns={"author": "who", "text": "said"})
records = list(read(log, options, warn=print))
print([(record.channel, record.without_reply().author) for record in records])
try:
    list(read(log, ReadOptions(columns={"author": "nobody"})))
except FormatError:
    print("refused")

threads = Disentangler.load()
question = threads.add(author="ana", text="wifi died after the update")
print(threads.add(author="bo", text="which card?", reply_to=question.id).thread_id == question.id)

with Client(url, timeout=60, retries=0) as client:
    question = client.post("#help", author="ana", text="how do I mount a disk?", id="q")
    print([thread.title for thread in client.iter_threads("#help", unanswered=True)])
    answer = client.post("#help", author="bo", text="ana: use udisks", id="a")
    print(answer.parent_id, [message.id for message in client.context("#help", "a").messages])
    print(client.set_parent("#help", "a", None).source)
    events = client.feed("#help", after="0")
    print([next(events).type for _ in range(4)])
    events.close()
    try:
        client.post("#help", author="cy", text="another", id="q")
    except ServiceError as error:
        print(error.status, error.code)


async def main():
    async with AsyncClient(url) as client:
        print([message.id async for message in client.iter_messages("#help")])


asyncio.run(main())
