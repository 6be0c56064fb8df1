"""Every way of using the product, on a small input and on one that is ten times larger."""

import csv
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from tools.bench.process import EDGE_INTOX, Run, machine, measure, print_table, script

SCALES = (1, 10)
# What is timed, at the smaller scale; and the run at any scale.
Case = tuple[str, Callable[[int], Run]]


class Bench:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._one, self._fifty = folder / "one", folder / "fifty"
        self._run("enroll", "driver", *self._audio("enrollment", 0), "--profiles", self._one)
        shutil.copytree(self._one, self._fifty)
        for index in range(49):
            shutil.copy(self._one / "driver.profile", self._fifty / f"{index}.profile")

    def feed(self) -> Iterator[Case]:
        yield "`feed()`, 10 ms blocks, 6 min", partial(self._feed, 0.01)
        yield "`feed()`, 10 s blocks, 6 min", partial(self._feed, 10)

    def replay(self) -> Iterator[Case]:
        replay, audio = self._replay, self._audio
        yield "`replay`, 16 kHz WAV, 30 min", lambda n: replay(audio("talk", 1800 * n))
        yield "`replay`, 48 kHz stereo, 6 min", lambda n: replay(audio("stereo", 360 * n))
        for suffix in (".flac", ".ogg", ".mp3"):
            yield f"`replay`, {suffix}, 6 min", partial(self._compressed, suffix)
        for jobs in (1, 2):
            yield f"`replay --jobs {jobs}`, 100 files of 5 s", partial(self._batch, jobs, 100, 5)
        for jobs in (1, 2):
            yield f"`replay --jobs {jobs}`, 2 files of 10 min", partial(self._batch, jobs, 2, 600)
        for name, profiles in (("1 profile", self._one), ("50 profiles", self._fifty)):
            yield f"`replay`, {name}, 6 min", partial(self._among, profiles)

    def report(self) -> Iterator[Case]:
        def run(seconds: int, count: int, *options: object) -> Run:
            return self._replay([*self._audio("talk", seconds, count=count), *options])

        page = "--report", self._folder / "report.html"
        test = "--expect", "unknown,baseline,suspect,alarm", "--junit", self._folder / "junit.xml"
        yield "`replay --report`, 30 min", lambda n: run(1800 * n, 1, *page)
        yield "`replay --report`, 100 files of 5 s", lambda n: run(5, 100 * n, *page)
        yield "`replay --expect --junit`, 100 files of 5 s", lambda n: run(5, 100 * n, *test)

    def enroll(self) -> Iterator[Case]:
        command = "enroll", "new", "--replace", "--profiles", self._folder / "new"
        yield "`enroll`, 1 min", lambda n: self._run(*command, *self._audio("talk", 60 * n))

    def live(self) -> Iterator[Case]:
        """A configuration of its own keeps this away from an installed daemon and its outputs."""
        (config := self._folder / "config.yaml").write_text("daemon: {run_folder: run}")
        options = "--json", "--profiles", self._one, "--config", config
        yield "`listen`, 10 s", lambda n: self._run("listen", "--duration", 10 * n, *options)
        yield "`daemon`, 10 s", lambda n: measure([EDGE_INTOX, "daemon", *options], 10 * n)

    def simulate(self) -> Iterator[Case]:
        out = self._folder / "simulated.wav"
        yield (
            "`simulate`, 1 min",
            lambda n: self._run("simulate", *self._audio("talk", 60 * n), out, "--replace"),
        )

    def train(self) -> Iterator[Case]:
        def run(n: int) -> Run:
            corpus = self._corpus({"train": 3 * n, "dev": 3 * n})
            return self._run("train", *corpus, "--steps", 10 * n, "--out", self._folder / "model")

        yield "`train`, 10 steps, 3 speakers to learn from and 3 to calibrate on", run

    def evaluate(self) -> Iterator[Case]:
        yield (
            "`evaluate`, 1 speaker",
            lambda n: self._run("evaluate", *self._corpus({"test": n})),
        )

    def _feed(self, block_s: float, scale: int) -> Run:
        """The recording is loaded beforehand, so neither that time nor its memory counts."""
        run = measure(script("library", self._one, *self._audio("talk", 360 * scale), block_s))
        return run._replace(cpu_s=run.result()["cpu_s"], wall_s=0, peak_mib=0)

    def _compressed(self, suffix: str, scale: int) -> Run:
        return self._replay(self._audio("talk", 360 * scale, suffix))

    def _batch(self, jobs: int, files: int, seconds: int, scale: int) -> Run:
        return self._replay([*self._audio("talk", seconds, count=files * scale), "--jobs", jobs])

    def _among(self, profiles: Path, scale: int) -> Run:
        return self._replay(self._audio("talk", 360 * scale), profiles)

    def _replay(self, arguments: list[object], profiles: Path | None = None) -> Run:
        return self._run("replay", *arguments, "--json", "--profiles", profiles or self._one)

    def _run(self, *arguments: object) -> Run:
        return measure([EDGE_INTOX, *arguments])

    def _audio(self, kind: str, seconds: int, suffix: str = ".wav", count: int = 1) -> list[object]:
        files = [self._folder / f"{kind}-{seconds}-{index}{suffix}" for index in range(count)]
        if not files[-1].exists():
            measure(script("inputs", kind, seconds, *files))
        return list(files)

    def _corpus(self, speakers: dict[str, int]) -> list[object]:
        """So many reference speakers in each split, with about 50 s in each of two sessions."""
        reference = Path(os.environ.get("EDGE_INTOX_AUDIO", "")).resolve()
        sessions: dict[str, dict[str, list[dict[str, str]]]] = {}
        with (reference / "speech.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                rows = sessions.setdefault(row["speaker"], {}).setdefault(row["session"], [])
                rows += [row] if _seconds(rows) < 50 else []
        long = [[s for s in each.values() if _seconds(s) >= 50][:2] for each in sessions.values()]
        splits = [split for split, count in speakers.items() for _ in range(count)]
        with (corpus := self._folder / "corpus.csv").open("w", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(("path", "speaker", "session", "split"))
            for split, two in zip(splits, (each for each in long if len(each) == 2), strict=False):
                for row in two[0] + two[1]:
                    writer.writerow(
                        (reference / row["path"], row["speaker"], row["session"], split)
                    )
        return [corpus, "--noise", reference / "noise"]


def _seconds(rows: list[dict[str, str]]) -> float:
    return sum(float(row["seconds"]) for row in rows)


USUAL = ("feed", "replay", "report", "enroll")
ON_REQUEST = ("live", "simulate", "train", "evaluate")


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(USUAL + ON_REQUEST))
def main(groups: tuple[str, ...]) -> None:
    """Time the interfaces; by default, feed, replay, report and enroll.

    `live` uses the default microphone. `simulate` needs the lab extra, and `train` and `evaluate`
    need the reference audio too.
    """
    print(f"On {machine()}.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        cases: list[Case] = [case for name in groups or USUAL for case in getattr(bench, name)()]
        print_table(
            ("Interface", "CPU s", "Wall s", "MiB", "Ten times: CPU s", "Wall s", "MiB"),
            ([name, *(cell for n in SCALES for cell in _cells(run(n)))] for name, run in cases),
        )


def _cells(run: Run) -> list[str]:
    whole = [f"{run.wall_s:.2f}", f"{run.peak_mib:.0f}"] if run.wall_s else ["", ""]
    return [f"{run.cpu_s:.2f}", *whole]


if __name__ == "__main__":
    main()
