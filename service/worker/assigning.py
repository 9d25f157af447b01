"""Runs the model on a round's messages and edits, and sees that one which breaks it costs no other its assignment."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...models.interface import DeviceError, Job, Model
from ...models.links import Links
from ...schema import Assignment, Message, Notice, StoredMessage
from ..store.batches import ChannelBatch
from ..store.queue import WorkQueue
from ..store.reading import MODEL_FAILED
from ..store.results import WorkerReport
from .metrics import log, log_fault
from .states import LoadedChannel

_BROKE = Notice(code=MODEL_FAILED, detail="the model could not take this message, so a rule placed it")
_TOO_SLOW = Notice(code=MODEL_FAILED, detail="the model took too long over this message, so a rule placed it")


class Assigned(NamedTuple):
    assignments: list[Assignment]
    links: Links
    """The stored links, and those that the messages have added."""


class Assigner:
    def __init__(self, queue: WorkQueue, model: Model[Any], report: WorkerReport) -> None:
        self._queue, self._model, self._report = queue, model, report

    async def assign(self, channels: Sequence[tuple[ChannelBatch, LoadedChannel]]) -> list[Assigned]:
        jobs = [Job(loaded.state, batch.messages, _copy(batch.links)) for batch, loaded in channels]
        try:
            results = self._run(jobs)
        except DeviceError:
            raise
        except Exception:
            return [await self._assign_singly(batch, loaded) for batch, loaded in channels]
        for (_, loaded), (_, changed_rows) in zip(channels, results, strict=True):
            loaded.changed_rows |= changed_rows
        return [Assigned(assignments, job.links) for job, (assignments, _) in zip(jobs, results, strict=True)]

    def set_aside(self, batch: ChannelBatch) -> Assigned:
        """For a message that has outlasted a lease by itself. The model does not see it again."""
        log.error("a message took too long, and a rule placed it", extra={"channel": batch.channel, "seq": batch.last})
        links = _copy(batch.links)
        return Assigned([self._by_rule(message, links, _TOO_SLOW) for message in batch.messages], links)

    def amend(self, loaded: LoadedChannel, edited: StoredMessage) -> list[str] | None:
        """The edited message's addressees, or `None` if the state must go."""
        try:
            addressees = self._model.amend(loaded.state, edited)
            loaded.changed_rows |= loaded.state.take_changes()
        except DeviceError:
            raise
        except Exception as error:
            log_fault("an edit broke the model, so its state is dropped", error, channel=edited.channel, seq=edited.seq)
            return None
        return addressees

    def _run(self, jobs: list[Job[Any]]) -> list[tuple[list[Assignment], dict[str, bytes | None]]]:
        results = self._model.assign(jobs)
        if [len(assignments) for assignments in results] != [len(job.messages) for job in jobs]:
            raise ValueError("the model did not answer for every message")
        return [(assignments, job.state.take_changes()) for assignments, job in zip(results, jobs, strict=True)]

    async def _assign_singly(self, batch: ChannelBatch, loaded: LoadedChannel) -> Assigned:
        """A failure spoils the state, so it is restored from its rows. The message at fault leaves no trace in it."""
        stored = {} if loaded.fresh else (await self._queue.states([batch.channel]))[batch.channel]

        def restore() -> Any:
            rows = {**stored, **loaded.changed_rows}
            return self._model.restore({name: row for name, row in rows.items() if row is not None})

        loaded.state, links, assignments = restore(), _copy(batch.links), []
        for seq, message in enumerate(batch.messages, batch.assigned + 1):
            job = Job(loaded.state, [message], _copy(links))
            try:
                (((assignment,), changed_rows),) = self._run([job])
                links = job.links
                loaded.changed_rows |= changed_rows
            except DeviceError:
                raise
            except Exception as error:
                log_fault("a message broke the model, and a rule placed it", error, channel=batch.channel, seq=seq)
                loaded.state, assignment = restore(), self._by_rule(message, links, _BROKE)
            assignments.append(assignment)
        return Assigned(assignments, links)

    def _by_rule(self, message: Message, links: Links, warning: Notice) -> Assignment:
        self._report.failures += 1
        assignment = links.assign_by_rule(message, str(message.id), self._model.label)
        assignment.warnings.append(warning)
        return assignment


def _copy(links: Links) -> Links:
    return Links(dict(links.threads), dict(links.anchors), links.pinned)
