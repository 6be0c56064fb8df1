"""What a connection to the broker needs from files, which may change while the daemon runs."""

import ssl
from contextlib import suppress
from pathlib import Path

from edge_intox.config import MqttConfig
from edge_intox.errors import OutputError


class Login:
    def __init__(self, config: MqttConfig) -> None:
        self._config = config
        self._tls: tuple[object, ssl.SSLContext] | None = None

    def password(self) -> str | None:
        file = self._config.password_file
        try:
            return file.read_text("utf-8-sig").strip("\r\n") if file else None
        except (OSError, UnicodeError) as error:
            raise OutputError(
                f"cannot read outputs.mqtt.password_file: {error}. Let the daemon's user read it."
            ) from error

    def tls(self) -> ssl.SSLContext | None:
        """Made again only when a file has changed: the system's authorities take a megabyte."""
        config = self._config
        if not config.tls:
            return None
        stamps = list(map(_stamp, [config.ca_file, config.cert_file, config.key_file]))
        if not self._tls or self._tls[0] != stamps:
            self._tls = stamps, _context(config)
        return self._tls[1]


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError):
        if path:
            return (found := path.stat()).st_ino, found.st_ctime_ns
    return None


def _context(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # checks the certificate and the name
        if config.ca_file:
            context.load_verify_locations(config.ca_file)
        else:
            context.load_default_certs()
    except OSError as error:
        raise OutputError(
            f'cannot use "{config.ca_file}": {error.strerror}. Check outputs.mqtt.ca_file.'
        ) from error
    if config.cert_file:
        try:
            # With no password given, OpenSSL would ask at the terminal.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            raise OutputError(
                f'cannot use "{config.cert_file}" with the key in '
                f'"{config.key_file or config.cert_file}": {error.strerror}. Set '
                "outputs.mqtt.cert_file and key_file to a matching pair in PEM, with no "
                "passphrase, that the daemon's user can read."
            ) from error
    if config.alpn:
        context.set_alpn_protocols([config.alpn])
    return context
