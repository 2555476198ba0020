import os

import agentintentframe as aif
from agentintentframe_sql import SqlJournal
from agentintentframe_workers import Queue


def test_a_forked_child_enqueues_on_a_connection_of_its_own(postgres):
    frame = aif.request("desk").objective("Work.").build()
    with SqlJournal(postgres.new_database()) as journal:
        queue = Queue(aif.FrameRuntime(aif.CallableExecutor(str), journal=journal))

        def backend():
            queue.submit(frame)
            with queue._deliveries.client._sys_db.engine.connect() as connection:
                return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()

        with queue:
            parents, status = backend(), 1
            if (pid := os.fork()) == 0:
                try:
                    status = int(backend() == parents)
                    queue.close()
                finally:
                    os._exit(status)
            assert (os.waitpid(pid, 0)[1], backend()) == (0, parents)
