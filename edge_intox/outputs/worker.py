"""Runs one output on its own thread, so that a slow or dead one delays nothing else."""

import logging
import threading

from edge_intox.errors import OutputError
from edge_intox.outputs.output import Output
from edge_intox.outputs.queue import MessageQueue

log = logging.getLogger(__name__)


class OutputWorker:
    def __init__(self, name: str, output: Output) -> None:
        self.name, self.output = name, output
        self.queue = MessageQueue()
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._deliver, name=name, daemon=True)
        self._thread.start()

    def stop(self, timeout_s: float) -> None:
        """Deliver what is left, for up to `timeout_s`."""
        self.queue.close()
        self._thread.join(timeout_s)
        self.output.close()

    def _deliver(self) -> None:
        queue, output = self.queue, self.output
        while (message := queue.take(output.heartbeat_s)) or not queue.closed.is_set():
            try:
                if message:
                    output.send(message)
                else:
                    output.heartbeat()
            except (OutputError, OSError) as error:
                self._note(str(error))
                if queue.closed.wait(output.retry_s):
                    return
                if message:
                    queue.put_back(message, keep_history=output.keeps_history)
            else:
                self._note(None)

    def _note(self, fault: str | None) -> None:
        if fault != self.fault:
            self.fault = fault
            log.warning("output %s: %s", self.name, fault or "working again")
