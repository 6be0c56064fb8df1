"""The detector beside the obvious deployments of the papers. docs/speed.md has the method."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import click

from tools.bench.process import EDGE_INTOX, Command, Run, machine, measure, print_table, script

ROOT = Path(__file__).parents[2]
OURS, BASELINE = "edge-intox", "ResNet18, int8 (the baseline)"
MODELS = Path("build/bench")  # the peers'
OUR_MODEL = [ROOT / "models" / name for name in ("network.onnx", "head.npz", "manifest.json")]
IMPORTS = [sys.executable, "-c", "import numpy, onnxruntime"]
STARTS_PER_ROUND = 3
MIB = 1 << 20


class Peer(NamedTuple):
    model: Path
    runs_on: tuple[str, ...]  # the modules that it imports
    made_with: tuple[str, ...]  # and those that make its model


TORCH, SMILE = ("torch", "onnx", "onnxscript"), ("opensmile", "sklearn")
PEERS = {
    BASELINE: Peer(MODELS / "resnet18-int8.onnx", ("onnxruntime",), TORCH),
    "ResNet18, fp32": Peer(MODELS / "resnet18-fp32.onnx", ("onnxruntime",), TORCH),
    "ResNet18, PyTorch": Peer(MODELS / "resnet18.pt", ("torch",), TORCH),
    "openSMILE ComParE, SVM": Peer(MODELS / "compare.svm", SMILE, SMILE),
}
EVERY_PEER_NEEDS = ("numpy", "soundfile", "webrtcvad-wheels")


@click.command()
@click.option("--minutes", type=click.FloatRange(1), default=60, help="Of talk, and of noise.")
@click.option("--rounds", type=click.IntRange(1), default=5, help="Far-off peers run in one.")
def main(minutes: float, rounds: int) -> None:
    """Time the detector beside whichever peers are installed."""
    peers = dict(_ready_peers())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wavs = {kind: folder / f"{kind}.wav" for kind in ("enrollment", "talk", "road", "start")}
        for kind, seconds in zip(wavs, (0, minutes * 60, minutes * 60, 0.1), strict=True):
            measure(script("inputs", kind, seconds, wavs[kind]))
        measure([EDGE_INTOX, "enroll", "driver", wavs["enrollment"], "--profiles", folder])
        systems = {OURS: [EDGE_INTOX, "replay", "--json", "--profiles", folder]}
        systems |= {name: list(script("peer", peer.model)) for name, peer in peers.items()}
        runs = _interleaved(systems, wavs, rounds)
        latencies_s = measure(script("library", folder, wavs["talk"], "latencies")).result()
        shares = [measure(script("library", folder, wavs[k], "stages")) for k in ("talk", "road")]

    print(f"{minutes:g} minutes each of talk and of road noise, on {machine()}.")
    reference = runs[BASELINE if BASELINE in peers else OURS, "talk"]
    print_table(
        ("System", "Talk, CPU s", "Ratio", "Windows", "Road, CPU s", "Ratio", "Peak MiB"),
        ([name, *_costs(runs[name, "talk"], runs[name, "road"], reference)] for name in systems),
    )
    rows = [[OURS, *_latency(latencies_s), _start(runs, OURS), *_sizes(OUR_MODEL, OURS)]]
    for name, peer in peers.items():
        needs = [each.replace("sklearn", "scikit-learn") for each in peer.runs_on]
        sizes = _sizes([peer.model], *EVERY_PEER_NEEDS, *needs)
        rows.append([name, *_latency(runs[name, "talk"][0].result()), _start(runs, name), *sizes])
    rows.append(["Importing numpy and onnxruntime", "", "", _start(runs, "imports"), "", ""])
    print_table(("System", "Window, ms", "99%", "Start, s", "Model, MiB", "Install, MiB"), rows)
    talk, road = (run.result() for run in shares)
    print_table(("Stage", "Talk", "Road"), ([s, f"{talk[s]:.0%}", f"{road[s]:.0%}"] for s in talk))


def _ready_peers() -> Iterator[tuple[str, Peer]]:
    """A model that is already there needs nothing to make it, so a board can be given copies."""
    MODELS.mkdir(parents=True, exist_ok=True)
    for name, peer in PEERS.items():
        needs = peer.runs_on + (() if peer.model.exists() else peer.made_with)
        if missing := sorted({module for module in needs if not find_spec(module)}):
            click.echo(f"{name}: left out, for lack of {', '.join(missing)}.", err=True)
            continue
        if not peer.model.exists():
            measure(script("peer_models", peer.model))
        yield name, peer


def _interleaved(
    systems: dict[str, list[object]], wavs: dict[str, Path], rounds: int
) -> dict[tuple[str, str], list[Run]]:
    runs = defaultdict(list)
    for index in range(rounds):
        click.echo(f"Round {index + 1} of {rounds}.", err=True)
        names = [name for name in systems if not index or name in (OURS, BASELINE)]
        for kind in ("talk", "road", *["start"] * STARTS_PER_ROUND):
            commands: dict[str, Command] = {name: [*systems[name], wavs[kind]] for name in names}
            commands |= {"imports": IMPORTS} if kind == "start" else {}
            for name, command in commands.items():
                runs[name, kind].append(measure(command))
    return runs


def _costs(talk: list[Run], road: list[Run], reference: list[Run]) -> Iterator[str]:
    """Both ratios are to the reference's talk."""
    for runs in (talk, road):
        yield f"{(cpu_s := median(run.cpu_s for run in runs)):.2f}"
        yield f"{cpu_s / median(run.cpu_s for run in reference):.2f}"
        if runs is talk:
            yield str(talk[0].result()["windows"])
    yield f"{max(run.peak_mib for run in talk + road):.0f}"


def _latency(result: dict[str, list[float]]) -> list[str]:
    centiles = quantiles(result["latencies_s"], n=100, method="inclusive")
    return [f"{centiles[49] * 1000:.1f}", f"{centiles[98] * 1000:.1f}"]


def _start(runs: dict[tuple[str, str], list[Run]], name: str) -> str:
    return f"{median(run.wall_s for run in runs[name, 'start']):.3f}"


def _sizes(model: list[Path], *distributions: str) -> list[str]:
    installed = measure(script("sizes", *distributions)).result()
    return [f"{sum(file.stat().st_size for file in model) / MIB:.2f}", f"{installed / MIB:.0f}"]


if __name__ == "__main__":
    main()
