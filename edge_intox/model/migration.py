"""Reads the manifest.json of earlier formats. The other files of a folder have not changed."""

from typing import Any

# Format 1 named neither its cues nor its readouts: every model had these, in this order.
FORMAT_1_CUES = (
    "network_score",
    "f0",
    "log_f0_range",
    "log_duration",
    "pause_share",
    "alpha_ratio",
    "reverberance",
    "ltas_distance",
)
_READOUTS = [
    {"name": "speech_logit"},
    {"name": "log_duration", "scale": 0.1},
    {"name": "speaker_embedding", "size": 128},
]
# It recorded a component's causes only in its name, joined by commas.
_CAUSES = {
    "odd day": "outlier",
    "another speaking style": "style",
    "excited": "mood",
    "dejected": "mood",
    "raised voice": "lombard",
    "much raised voice": "lombard",
    "another cabin": "channel",
    "a very different cabin": "channel",
}


def from_format_1(spec: dict[str, Any]) -> dict[str, Any]:
    old = spec["calibration"]
    gates, sober = old["gates"], old["sober"]
    calibration = {
        "cues": FORMAT_1_CUES,
        "gains": old["gains"],
        "min_speech_logit": gates["speech"],
        "verification": {
            "cluster": gates["driver"],
            "window": gates["window"],
            "utterance": gates["part"],
            "same_speaker": gates["same_voice"],
            "score_std": gates["doubt"],
        },
        "sober": {
            "bias": sober["bias"],
            "bias_per_db": sober["bias_per_db"],
            "between_session": sober["day"],
            "within_session": sober["window"],
            "variance_floor": [0.0] * len(FORMAT_1_CUES),
        },
        "components": list(map(_component, old["explanations"])),
        # It recorded the rate that was asked for, and not what its data supported.
        "thresholds": old["thresholds"]
        | {"target_rate": old["thresholds"]["false_alarm_rate"], "false_alarm_rate": 1.0},
        # It stored the floor in place of the measured variance, and recorded models borrowed that.
        "inflated_cues": ["network_score"],
    }
    return spec | {"format": 2, "readouts": _READOUTS, "calibration": calibration}


def _component(old: dict[str, Any]) -> dict[str, Any]:
    sober_causes = [_CAUSES[part] for part in str(old["name"]).split(", ") if part in _CAUSES]
    return {
        "name": old["name"],
        "causes": ["alcohol", *sober_causes] if old["intoxicated"] else sober_causes,
        "weight": old["prior"],
        "mean": old["shift"],
        "covariance": old["spread"],
        "min_noise_db": old.get("needs_noise_db", 0.0),
    }
