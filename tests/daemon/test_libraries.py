from pathlib import Path

from edge_intox.demo.tour import ENROLLMENT


def test_the_daemon_never_loads_ffmpeg(daemon):
    """Not even to enroll from a file: the command decodes that, and sends the speech."""
    daemon.start()
    daemon.run("enroll", "ana", ENROLLMENT)
    loaded = Path(f"/proc/{daemon.process.pid}/maps").read_text()
    assert "onnxruntime" in loaded
    assert "/av/" not in loaded
