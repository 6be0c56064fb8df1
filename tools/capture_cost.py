"""What a running daemon costs, capture included: `python -m tools.capture_cost PID SECONDS`."""

import sys
import time
from pathlib import Path


def cpu_s(process: Path) -> float:
    return sum(int(f.read_text().split()[0]) for f in process.glob("task/*/schedstat")) / 1e9


def main(pid: str, seconds: str) -> None:
    process = Path("/proc", pid)
    before_s = cpu_s(process)
    time.sleep(float(seconds))
    share = (cpu_s(process) - before_s) / float(seconds)
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    now_mib, peak_mib = (int(status[key].split()[0]) / 1024 for key in ("VmRSS", "VmHWM"))
    print(f"{share:.2%} of a core, {now_mib:.1f} MiB now, {peak_mib:.1f} MiB at its peak")


if __name__ == "__main__":
    main(*sys.argv[1:])
