"""DBOS's side of a run: a workflow for each time that it must be resumed.

A delivery's id is `RUN@N`, where N is how often the run has paused. Every process derives the same
id from the journal, so a run is enqueued once however many ask. `RUN@0` names the run's queue.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.forks import after_fork
from agentintentframe.storage import RunLog, awaited_in

APPLICATION = "agentintentframe"
SCHEMA = "aif_dbos"
VERSION = "1"
WORKFLOW = "resume"
PAGE = 500


def first_delivery(run_id: str) -> str:
    return f"{run_id}@0"


def due_delivery(log: RunLog) -> str | None:
    """`None` if the run has ended, waits for a person, or must be submitted again after a fault."""
    if log.state.has_ended or log.state.is_resumable:
        return None
    pauses = [stage for stage in log.state.stages if isinstance(stage, records.Suspend)]
    if log.state.status == "pending":
        awaited = awaited_in(log)
        asked = set(pauses[-1].approvals)
        if any(isinstance(item, aif.Effect) for item in awaited):
            return None
        if asked and asked <= {item.id for item in awaited}:
            return None
    return f"{log.run_id}@{len(pauses)}"


def is_under_way(delivery: WorkflowStatus | None) -> bool:
    return delivery is not None and delivery.status in ("ENQUEUED", "DELAYED", "PENDING")


def has_failed(delivery: WorkflowStatus | None) -> bool:
    return delivery is not None and not is_under_way(delivery) and delivery.status != "SUCCESS"


@contextmanager
def reporting() -> Iterator[None]:
    """The driver's own text may quote the address."""
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        cause = type(getattr(error, "orig", None) or error).__name__
        raise aif.JournalError(
            f"The queue's database failed ({cause}). Check that PostgreSQL is up, and that this "
            f"user may create and use the schema {SCHEMA}."
        ) from None


class Deliveries:
    def __init__(self, address: sa.URL) -> None:
        self.url = address.set(drivername="postgresql").render_as_string(hide_password=False)
        with reporting():
            DBOS.migrate(self.url, schema=SCHEMA)
            self.client = DBOSClient(
                system_database_url=self.url,
                dbos_system_schema=SCHEMA,
                application_name=APPLICATION,
                serializer=DBOSPortableJSONSerializer(),
                system_database_pool_size=3,
                retry_connection_errors=False,
            )
        after_fork(self._leave_to_parent)

    def _leave_to_parent(self) -> None:
        """The pool's connections are the parent's to use and to close."""
        self.client._sys_db.engine.dispose(close=False)

    def find(self, ids: Iterable[str]) -> dict[str, WorkflowStatus]:
        if not (wanted := list(ids)):
            return {}
        with reporting():
            found = self.client.list_workflows(
                workflow_ids=wanted, load_input=False, load_output=False
            )
        return {status.workflow_id: status for status in found}

    def takers(self, queue: str) -> set[str]:
        """The workers that have a delivery of this queue in hand."""
        with reporting():
            taken = self.client.list_workflows(
                status="PENDING", queue_name=queue, load_input=False, load_output=False
            )
        return {str(status.executor_id) for status in taken}

    def enqueue(self, delivery: str, queue: str, replacing: bool = False) -> None:
        """A run that somebody has answered goes ahead of those not yet begun."""
        run_id, _, pauses = delivery.rpartition("@")
        with reporting():
            if replacing:
                self.client.delete_workflow(delivery)
            self.client.enqueue(
                {
                    "workflow_name": WORKFLOW,
                    "queue_name": queue,
                    "workflow_id": delivery,
                    "app_version": VERSION,
                    "priority": 2 if pauses == "0" else 1,
                },
                run_id,
            )

    def deliver(self, due: str, queue: str, even_if_failed: bool = False) -> bool:
        """See that a due delivery is under way. False if it has failed, and is left so.

        One can succeed and still be due: by its worker's clock, an approval had not yet expired.
        """
        earlier = self.find([due]).get(due)
        if has_failed(earlier) and not even_if_failed:
            return False
        if not is_under_way(earlier):
            self.enqueue(due, queue, replacing=earlier is not None)
        return True

    def withdraw(self, ids: Iterable[str]) -> None:
        """Take off the queue those that no worker has taken."""
        if waiting := [name for name, it in self.find(ids).items() if it.status == "ENQUEUED"]:
            with reporting():
                self.client.delete_workflows(waiting)
