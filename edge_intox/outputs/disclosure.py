"""What the outputs learn of a person: the settings under `privacy`."""

from functools import partial

from msgspec import UNSET
from msgspec.structs import replace

from edge_intox.config import PrivacyConfig
from edge_intox.events import (
    CueMoved,
    Health,
    NoProfile,
    Reason,
    SeveralDrivers,
    StateChanged,
    Summary,
    VoiceMismatch,
)
from edge_intox.outputs.pseudonyms import pseudonym
from edge_intox.reasons import phrases


def shared(summary: Summary, privacy: PrivacyConfig) -> Summary:
    if privacy.share_cues:
        return summary
    why = tuple(each for each in summary.reason_codes if not isinstance(each, CueMoved))
    unmeasured = replace(summary, evidence=None, cues=UNSET, statistics=UNSET)
    return replace(unmeasured, reasons=phrases(why), reason_codes=why)


def under_pseudonyms[Named: StateChanged | Health | Summary](event: Named, key: bytes) -> Named:
    rename = partial(pseudonym, key=key)

    def reason(why: Reason) -> Reason:
        match why:
            case SeveralDrivers(drivers):
                return SeveralDrivers(tuple(sorted(map(rename, drivers))))
            case NoProfile(str(driver)) | VoiceMismatch(driver):
                return replace(why, driver=rename(driver))
        return why

    changes: dict[str, object] = {}
    if isinstance(event, Health) and event.problems:
        renamed = (replace(e, driver=e.driver and rename(e.driver)) for e in event.problems)
        changes["problems"] = tuple(renamed)
    if isinstance(event, StateChanged | Summary):
        codes = tuple(map(reason, event.reason_codes))
        changes["driver"] = event.driver and rename(event.driver)
        changes |= {"reasons": phrases(codes), "reason_codes": codes}
    if isinstance(event, Summary):
        changes["alarmed_drivers"] = tuple(map(rename, event.alarmed_drivers))
    return replace(event, **changes)
