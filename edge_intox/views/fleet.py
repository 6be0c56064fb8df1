"""What the `fleet` commands print."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from edge_intox.fleet.intake import Tally
from edge_intox.fleet.matching import Match
from edge_intox.fleet.status import Referral, Status, Van
from edge_intox.fleet.tables import as_utc
from edge_intox.views.text import counted, note, printable

if TYPE_CHECKING:
    from edge_intox.fleet.adaptation import Adaptation

REJECTIONS = {
    "malformed": "that could not be read",
    "oversized": "over the size limit",
    "other_vehicle": "naming another vehicle than the topic's",
    "newer_schema": "from a newer release",
    "forgotten": "about a forgotten driver",
}
WHY = {"voice_mismatch": "somebody talks, but not in their voice"}
LISTED_VANS = 20


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def show_tally(tally: Tally) -> None:
    click.echo(f"Stored {counted(tally.stored, 'message')}; {tally.repeated} had come before.")
    _show_rejected(tally.rejected)


def show_status(status: Status) -> None:
    click.echo("To breath-test now:" if status.to_test else "Nobody is due for a breath test.")
    names = [printable(each.driver) for each in status.to_test]
    width = max(map(len, names), default=0)
    click.echo(
        "".join(f"  {n:{width}}  {_why(e)}\n" for n, e in zip(names, status.to_test, strict=True))
    )
    faulty = [van for van in status.vans if van.faults]
    click.echo(f"Vans that need attention: {len(faulty)} of {len(status.vans)}.")
    for fault in ("deaf", "misconfigured", "old_model", "offline"):
        vans = [van for van in faulty if fault in van.faults]
        for van in vans[:LISTED_VANS]:
            click.echo(printable(f"  {van.vehicle}: {_fault(van, fault, status.model)}"))
        if more := len(vans[LISTED_VANS:]):
            click.echo(f"  and {more} more: see --json")
    _show_rejected(status.rejected)


def show_matches(counts: Counter[str], matches: Sequence[Match], limit_permille: float) -> None:
    positives = sum(each.test.is_positive(limit_permille) for each in matches)
    ambiguous = sum(len(each.candidates) > 1 for each in matches)
    unmatched = sum(not each.candidates for each in matches)
    matched = len(matches) - ambiguous - unmatched
    click.echo(
        f"{counted(len(matches), 'test')}: {counts['new']} new, {counts['corrected']} corrected, "
        f"{counts['unchanged']} unchanged. Above {limit_permille:g}‰: {positives}.\n"
        f"{matched} matched, {ambiguous} ambiguous, {unmatched} unmatched."
    )
    for test, candidates in (each for each in matches if not each.shift):
        if candidates:
            trips = " or ".join(shift.trip for shift in candidates)
            kind, why = "ambiguous", f"it may be of trip {trips}. Say which in the column trip"
        elif test.trip:
            kind, why = "unmatched", f'they have no trip "{test.trip}"'
        else:
            kind, why = "unmatched", "they have no trip or check within an hour"
        click.echo(printable(f"  {kind}: {test.driver} at {as_utc(test.time)}: {why}."))


def show_adaptation(result: Adaptation) -> None:
    from tabulate import tabulate

    validation, positives = result.validation, [e for e in result.samples if e.intoxicated]
    for remark in result.remarks:
        note(f"note: {remark}")
    label = " (simulated)" * any(each.is_simulated for each in result.samples)
    drivers = len({each.speaker for each in result.samples})
    click.echo(f"{len(result.samples)} trips and checks of {drivers} held-out drivers{label}:")
    rates = {"referred": validation.referrals, "alarmed": validation.alarms}
    rows = [
        [
            f"{name}, with no positive test",
            *("{} ({} to {})".format(*map(percent, e)) for e in rate),
        ]
        for name, rate in rates.items()
    ]
    if effect := validation.effect:
        rows.append([f"AUC, on {len(positives)} positives", *map(str, effect.auc)])
    click.echo(tabulate(rows, ("", "before", "after")))
    click.echo(
        f"Log-likelihood of a trip with no positive test: a gain of {validation.likelihood_gain}."
    )
    if effect:
        click.echo(
            f"AUC: a gain of {effect.gain}; p = {effect.p_value:.3f} that the outcomes mean "
            f"nothing.\nAlcohol's effect moves {result.moved:.0%} of the way to the recorded one.\n"
        )


def _why(referral: Referral) -> str:
    if not (referral.why and referral.since_utc):
        return f"drawn at random, with a chance of {percent(referral.probability or 0)}"
    where = f" in {printable(referral.vehicle)}" if referral.vehicle else ""
    return f"{WHY.get(referral.why, referral.why)}{where}, since {_local(referral.since_utc)}"


def _fault(van: Van, fault: str, model: str | None) -> str:
    return {
        "deaf": "deaf: its microphone gives no audio",
        "misconfigured": f"misconfigured: {', '.join(van.problems)}",
        "old_model": f"on an old model: {van.model}, not {model}"
        if van.model
        else "on release 0.2.0",
        "offline": f"offline since {_local(van.heard_utc)}",
    }[fault]


def _local(utc: str | None) -> str:
    return f"{datetime.fromisoformat(utc).astimezone():%Y-%m-%d %H:%M}" if utc else ""


def _show_rejected[Cause: str](rejected: Mapping[Cause, int]) -> None:
    for cause, count in rejected.items():
        click.echo(f"Not stored: {counted(count, 'message')} {REJECTIONS[cause]}.")
