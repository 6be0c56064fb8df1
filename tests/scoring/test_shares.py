"""A fleet's own shares of referrals and alarms."""

import pytest
from msgspec.structs import replace

from edge_intox import Detector, Model
from edge_intox.config import AlarmConfig, Config
from edge_intox.demo.tour import SOBER_TRIP
from edge_intox.errors import ConfigError
from edge_intox.events import State
from edge_intox.model.calibration import OperatingPoint, Thresholds
from tests.golden.scenarios import HERE
from tests.support import refusal, trip

THRESHOLDS = Thresholds(
    0.5,
    1.0,
    3.0,
    false_alarm_rate=1.0,
    referrals=(OperatingPoint(0.01, 3.0), OperatingPoint(0.04, 1.0), OperatingPoint(0.16, 0.4)),
    alarms=(OperatingPoint(0.01, 3.0), OperatingPoint(0.04, 2.0)),
)


def test_a_level_is_interpolated_in_the_log_of_the_share():
    found = THRESHOLDS.configured(AlarmConfig(referral_share=0.08, alarm_share=0.02))
    assert (found.clear, found.suspect, found.alarm) == pytest.approx((0.2, 0.7, 2.5))


def test_the_bundled_models_default_is_five_and_one_in_a_hundred(model):
    thresholds = model.calibration.thresholds
    assert thresholds.configured(AlarmConfig(referral_share=0.05, alarm_share=0.01)) == thresholds


def test_a_fleets_share_decides_the_state(model, profile, impaired):
    assert trip(model, [profile], impaired)[1].state is State.ALARM
    strict = replace(THRESHOLDS, alarms=(OperatingPoint(0.001, 60.0), *THRESHOLDS.alarms))
    model = model.recalibrated(replace(model.calibration, thresholds=strict))
    config = Config(alarm=AlarmConfig(alarm_share=0.001))
    assert trip(model, [profile], impaired, config=config)[1].state is State.SUSPECT


@pytest.mark.parametrize(
    ("shares", "cause"),
    [
        ("referral_share: 0.5", "supports only 0.02 to 0.15"),
        ("alarm_share: 0.0001", "supports only 0.002 to 0.02"),
        ("referral_share: 5", "supports only 0.02 to 0.15"),
    ],
)
def test_a_share_beyond_the_calibration_is_refused(store, tmp_path, shares, cause):
    (config := tmp_path / "config.yaml").write_text(f"alarm: {{{shares}}}")
    assert cause in refusal("replay", SOBER_TRIP, "--profiles", store.folder, "--config", config)


def test_an_alarm_cannot_come_before_a_referral():
    with pytest.raises(ConfigError, match="no more evidence than a referral"):
        THRESHOLDS.configured(AlarmConfig(referral_share=0.01))


def test_a_model_of_format_1_says_that_it_has_one_share():
    with pytest.raises(ConfigError, match="edge-intox calibrate"):
        Detector(Model.load(HERE / "model-1"), config=Config(alarm=AlarmConfig(alarm_share=0.02)))
