import pytest

from edge_intox.config import Config, load_config, state_folder
from edge_intox.errors import ConfigError


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(text, encoding)
        return load_config(tmp_path / "config.yaml")

    return load


@pytest.mark.parametrize("text", ["", "# nothing\n", "audio:\nalarm:\n  # hold_s: 5\n"])
def test_an_empty_file_is_no_file(load, text):
    assert load(text) == load_config() == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read(load, encoding):
    config = load("audio:\r\n  device: Mikrofön\r\nalarm:\r\n  hold_s: 1e2\r\n", encoding)
    assert (config.audio.device, config.alarm.hold_s, config.alarm.stale_s) == (
        "Mikrofön",
        100,
        600,
    )


def test_a_leading_zero_is_not_octal(load):
    assert load("alarm: {hold_s: 060}").alarm.hold_s == 60


def test_folders_are_relative_to_the_file(load, tmp_path):
    assert load("profiles: people").profiles == tmp_path / "people"


def test_an_outbox_follows_its_file_through_edits_and_serves_no_other(load, tmp_path):
    first = load("outputs: {mqtt: {host: a}}").daemon.outbox
    assert load("outputs: {mqtt: {host: b}}").daemon.outbox == first
    other = (tmp_path / "config.yaml").rename(tmp_path / "bench.yaml")
    assert load_config(other).daemon.outbox != first


def test_a_device_keeps_its_state_where_systemd_lets_it(load, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_intox.config.DEVICE_FILE", tmp_path / "config.yaml")
    assert str(state_folder(load(""))) == "/var/lib/edge-intox"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("alarms: {}", "alarms"),
        ("alarm: {hold: 5}", "`hold`"),
        ("alarm: {hold_s: soon}", "alarm.hold_s"),
        ("alarm: {hold_s: -1}", "alarm.hold_s"),
        ("alarm: {hold_s: .nan}", "alarm.hold_s"),
        ("alarm: {hold_s: yes}", "alarm.hold_s"),
        ("audio: {device: 3}", "audio.device"),
        ("alarm: 5", "alarm"),
        ("profiles: 5", "profiles"),
        ("daemon: {vehicle: a/#}", "daemon.vehicle"),
        ("outputs: {command: {arguments: notify --all}}", "outputs.command.arguments"),
        ("outputs: {mqtt: {host: 'mqtts://broker:8883'}}", "no scheme"),
        ("outputs: {mqtt: {host: broker, topic: a/+}}", "outputs.mqtt.topic"),
        ("outputs: {mqtt: {host: broker, password: secret}}", "`password`"),
        ("outputs: {mqtt: {host: broker, password_file: a}}", "username"),
        ("outputs: {mqtt: {host: broker, ca_file: a, tls: no}}", "`tls` is off"),
        ("outputs: {mqtt: {host: broker, cert_file: a, tls: no}}", "`cert_file` is given"),
        ("outputs: {mqtt: {host: broker, alpn: mqtt, tls: no}}", "`alpn` is given"),
        ("outputs: {mqtt: {host: broker, key_file: a}}", "needs a `cert_file`"),
        (f"outputs: {{mqtt: {{host: broker, client_id: {'a' * 129}}}}}", "outputs.mqtt.client_id"),
        ("daemon: {outbox: ../profiles}", "daemon.outbox"),
        ("outputs: {gpio: {line: 17}}", "outputs.gpio.line"),
        ("model: a\nmodel: b", "`model` is given again on line 2"),
        ("alarm:\n\thold_s: 5", "line 2"),
        ("- a list", "array"),
        ("false", "bool"),
        ("alarm: &a {}\ntrip: {<<: *a}", "line 2 has an alias"),
        ("model: !!python/object/apply:os.getcwd []", "python/object"),
        ("[" * 5000, "nested more than 20"),
        ("- " * 5000, "nested more than 20"),
        ("alarm:\n  hold_s: 1,5", "alarm.hold_s"),
        ("Alarm:\n  hold_s: 5", "`Alarm`"),
        ("#" * 20000, "bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(load, text, named):
    with pytest.raises(ConfigError, match=r"config\.yaml") as error:
        load(text)
    assert named in str(error.value)
    assert "\n" not in str(error.value)


def test_a_program_that_gives_a_section_as_a_dict_is_told_its_type():
    with pytest.raises(ConfigError, match=r"`alarm` must be .*AlarmConfig"):
        Config(alarm={"hold_s": 5})
