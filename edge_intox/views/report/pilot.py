"""The page of `fleet report`."""

from pathlib import Path

from edge_intox.fleet import estimates
from edge_intox.fleet.report import Report
from edge_intox.views.fleet import REJECTIONS, percent
from edge_intox.views.report.template import write_page

VERDICTS = {
    "works": "Yes: referrals find more drinkers than random tests do.",
    "does_not_work": "No: referrals are hardly better than random tests, if at all.",
    "cannot_tell": "The data cannot tell yet.",
}
CAUSES = {
    "too_little_speech": "too little of the driver's speech",
    "no_recent_speech": "no recent speech",
    "no_profile": "no profile",
    "voice_mismatch": "never the named driver's voice",
    "several_drivers": "several enrolled people talked",
    "not_listening": "the microphone was closed, or gave no audio",
    "not_asked": "the check could not be played",
    "not_given": "no reason was given",
}
LEFT_OUT = {
    "other_reason": "made for another reason",
    "unmatched": "near no trip",
    "ambiguous": "equally near to two trips",
    "shift_not_referred": "logged as referred, of a shift that ended without a referral",
}


def write_pilot_report(path: Path, report: Report) -> None:
    words = {"causes": CAUSES, "left_out": LEFT_OUT, "rejections": REJECTIONS}
    filters = {"percent": percent, "number": "{:,}".format}
    write_page(
        path,
        "pilot.html",
        filters,
        r=report,
        answer=VERDICTS[report.verdict],
        limits=estimates,
        **words,
    )
