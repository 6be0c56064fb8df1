"""A name's pseudonym, which the vans and the office work out from one key."""

import hmac

from edge_intox.config import PrivacyConfig
from edge_intox.errors import ConfigError

# With a shorter key, a list of the staff would be enough to undo the pseudonyms.
MIN_KEY_BYTES, MAX_KEY_BYTES = 16, 1024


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
