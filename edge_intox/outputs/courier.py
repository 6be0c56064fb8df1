"""Runs one output on its own thread, so that a slow or dead one delays nothing else."""

import logging
import threading

from edge_intox.errors import OutputError
from edge_intox.outputs.mailbox import Mailbox
from edge_intox.outputs.output import Output

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, name: str, output: Output) -> None:
        self.name, self.output = name, output
        self.mailbox = Mailbox()
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._deliver, name=name, daemon=True)
        self._thread.start()

    def stop(self, patience_s: float) -> None:
        """Deliver what is left, for up to `patience_s`."""
        self.mailbox.close()
        self._thread.join(patience_s)
        self.output.close()

    def _deliver(self) -> None:
        mailbox, output = self.mailbox, self.output
        while (message := mailbox.take(output.beat_s)) or not mailbox.closed.is_set():
            try:
                if message:
                    output.send(message)
                else:
                    output.beat()
            except (OutputError, OSError) as error:
                self._note(str(error))
                if mailbox.closed.wait(output.retry_s):
                    return
                if message:
                    mailbox.put_back(message, keep_history=output.keeps_history)
            else:
                self._note(None)

    def _note(self, fault: str | None) -> None:
        if fault != self.fault:
            self.fault = fault
            log.warning("output %s: %s", self.name, fault or "working again")
