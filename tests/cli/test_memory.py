import json
import subprocess
import sys

import pytest

from tests.support import EDGE_INTOX, ROOT
from tools.bench.inputs import encode, shuffled

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limit is for Linux")

# From a small process, since a child's peak is never less than its parent's.
MEASURE = "import sys, tools.bench.process as p; print(p.measure(sys.argv[1:]).peak_mib)"


def peak_mib(*arguments):
    command = [sys.executable, "-c", MEASURE, EDGE_INTOX, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def test_enrolling_from_aac_and_replaying_it_with_a_report_take_under_100_mib(sober, tmp_path):
    encode(str(file := tmp_path / "talk.m4a"), "aac", shuffled(sober, 300 * 16000))
    assert peak_mib("enroll", "ana", file, "--learn", "--profiles", tmp_path) < 100
    options = "--learn", "--report", tmp_path / "trip.html", "--profiles", tmp_path
    assert peak_mib("replay", file, file, *options) < 100
