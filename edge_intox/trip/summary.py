"""The last word on a trip, or on a whole stream of them."""

from msgspec import UNSET
from msgspec.structs import replace

from edge_intox import reasons
from edge_intox.events import Summary
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.trip.life import Trip
from edge_intox.trip.saved import Tally, Verdict
from edge_intox.version import VERSION


def stream_summary(trip: Trip, tally: Tally, seconds: float, file: str | None = None) -> Summary:
    """The present state, with `tally`'s counts."""
    now, evidence = trip.now, trip.evidence
    scored = now.driver if now.driver in evidence else None
    return Summary(
        file,
        now.driver,
        now.state,
        len(tally.alarmed),
        evidence.llr(scored) if scored else None,
        tally.windows,
        seconds,
        evidence.model.basis,
        reasons.phrases(now.reasons),
        dict(sorted(tally.skipped.items(), key=lambda each: -each[1])),
        now.reasons,
        tuple(dict.fromkeys(tally.alarmed)),
        evidence.mean_changes(scored) if scored else {},
        identified="named" if now.named else "voice" if scored else None,
        speech_s=evidence.means[scored].windows * WINDOW_S if scored else 0.0,
        model=evidence.model.version,
        version=VERSION,
        statistics=evidence.statistics(scored) if scored else UNSET,
    )


def trip_summary(trip: Trip, t: float) -> Summary:
    """Most trips end in silence, or with the microphone closed. Their last verdict stands."""
    summary = stream_summary(trip, trip.now.tally, round(t - trip.now.began_t, 3))
    return with_verdict(summary, trip.last_verdict())


def with_verdict(summary: Summary, verdict: Verdict) -> Summary:
    state, why = verdict.state, verdict.reasons
    return replace(summary, state=state, reasons=reasons.phrases(why), reason_codes=why)
