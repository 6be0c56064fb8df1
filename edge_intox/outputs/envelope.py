"""An event on its way out of the car, stamped so that it still makes sense hours later."""

import dataclasses
from dataclasses import dataclass, field
from typing import Self

import msgspec
from msgspec.structs import asdict, replace

from edge_intox import clock
from edge_intox.config import Config, config_version
from edge_intox.events import Basis, Event, Health, Heartbeat, Message, State, StateChanged, Summary
from edge_intox.model.folder import Model
from edge_intox.outputs.disclosure import under_pseudonyms
from edge_intox.outputs.redaction import without_driver
from edge_intox.version import VERSION

# The events that go to every output.
Published = StateChanged | Health | Summary


class Versions(msgspec.Struct, frozen=True):
    version: str
    model: str
    config_version: str

    @classmethod
    def of(cls, model: Model, config: Config) -> Self:
        return cls(VERSION, model.version, config_version(config))


@dataclass(frozen=True, eq=False)
class Envelope:
    event: Event
    vehicle: str
    trip: str
    sequence: int
    basis: Basis
    made_s: float | None = field(default_factory=clock.uptime_s)  # None if before this boot
    stored_utc: str | None = None  # of a message that was read from disk
    versions: Versions | None = None
    is_superseded: bool = False  # a newer one of its kind waits behind it
    pseudonym_key: bytes | None = field(default=None, repr=False)

    @property
    def id(self) -> tuple[str, int]:
        """By which a receiver knows a repeat."""
        return self.trip, self.sequence

    @property
    def is_retained(self) -> bool:
        """It holds until the next of its kind, unlike a window, a loss of audio or a summary."""
        if isinstance(self.event, Health):
            return self.event.status != "audio_lost"
        return isinstance(self.event, StateChanged)

    @property
    def is_alarm(self) -> bool:
        return isinstance(self.event, StateChanged) and self.event.state is State.ALARM

    @property
    def is_record(self) -> bool:
        """It is worth having however late it comes."""
        return self.is_alarm or isinstance(self.event, Summary)

    def utc(self) -> str | None:
        """Worked out now, so that a message that waited for the clock gets the right one."""
        return self.stored_utc or clock.as_text(clock.utc_at(self.made_s) if self.made_s else None)

    def message(self) -> Message:
        """The event with its stamp. Windows never leave the device, and have none."""
        if not isinstance(event := self.event, Published):
            return event
        if self.pseudonym_key:
            event = under_pseudonyms(event, self.pseudonym_key)
        return self._stamped(event, self.utc())

    def heartbeat(self) -> Heartbeat:
        return self._stamped(Heartbeat(), clock.as_text(clock.utc_at(clock.uptime_s())))

    def without(self, driver: str) -> Envelope | None:
        """What is left of it once that driver is erased: itself, if it does not name them."""
        if (event := without_driver(self.event, driver)) is self.event:
            return self
        return dataclasses.replace(self, event=event) if event else None

    def _stamped[Stampable: Published | Heartbeat](
        self, message: Stampable, utc: str | None
    ) -> Stampable:
        return replace(
            message,
            basis=self.basis,
            vehicle=self.vehicle,
            trip=self.trip,
            sequence=self.sequence,
            utc=utc,
            **(asdict(self.versions) if self.versions else {}),
        )
