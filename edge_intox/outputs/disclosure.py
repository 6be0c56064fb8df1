"""What the outputs learn of a person: the settings under `privacy`."""

import hmac
from functools import partial

from msgspec import UNSET
from msgspec.structs import replace

from edge_intox.config import PrivacyConfig
from edge_intox.errors import ConfigError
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
from edge_intox.reasons import phrases

# With a shorter key, a list of the staff would be enough to undo the pseudonyms.
MIN_KEY_BYTES, MAX_KEY_BYTES = 16, 1024


def shared(summary: Summary, privacy: PrivacyConfig) -> Summary:
    if privacy.share_cues:
        return summary
    why = tuple(each for each in summary.reason_codes if not isinstance(each, CueMoved))
    unmeasured = replace(summary, evidence=None, cues=UNSET, statistics=UNSET)
    return replace(unmeasured, reasons=phrases(why), reason_codes=why)


def pseudonym_key(privacy: PrivacyConfig) -> bytes | None:
    if not (path := privacy.pseudonym_key_file):
        return None
    try:
        with path.open("rb") as file:
            key = file.read(MAX_KEY_BYTES + 1).removeprefix("\ufeff".encode()).strip()
    except OSError as error:
        raise ConfigError(
            f'cannot read "{path}": {error.strerror}. Check privacy.pseudonym_key_file.'
        ) from error
    if not MIN_KEY_BYTES <= len(key) <= MAX_KEY_BYTES:
        raise ConfigError(
            f'"{path}" must hold a key of {MIN_KEY_BYTES} to {MAX_KEY_BYTES} bytes. Make one with: '
            "openssl rand -hex 16"
        )
    return key


def pseudonym(name: str, key: bytes) -> str:
    return hmac.new(key, name.encode(), "sha256").hexdigest()[:16]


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
