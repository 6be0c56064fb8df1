"""Every way of using the product, on a small input and on one that is ten times larger."""

import csv
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import click

from tools.bench.process import EDGE_INTOX, Run, machine, measure, print_table, script

SCALES = (1, 10)
# What is timed, at the smaller scale; and the run at any scale.
Case = tuple[str, Callable[[int], Run]]


class Bench:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._one = folder / "one"
        self._run("enroll", "driver", *self._audio("enrollment", 0), "--profiles", self._one)

    def feed(self) -> Iterator[Case]:
        yield "`feed()`, 10 ms blocks, 6 min", partial(self._feed, 0.01)
        yield "`feed()`, 10 s blocks, 6 min", partial(self._feed, 10)

    def replay(self) -> Iterator[Case]:
        replay, audio = self._replay, self._audio
        yield "`replay`, 16 kHz WAV, 30 min", lambda n: replay(audio("talk", 1800 * n))
        yield "`replay`, 48 kHz stereo, 6 min", lambda n: replay(audio("stereo", 360 * n))
        yield "`replay`, 6 channels, 3 min", lambda n: replay(audio("array", 180 * n))
        for suffix in (".flac", ".ogg", ".mp3", ".m4a", ".webm", ".wma", ".ts"):
            yield f"`replay`, {suffix}, 1 min", partial(self._compressed, suffix)
        for jobs in (1, 2):
            yield f"`replay --jobs {jobs}`, 100 files of 5 s", partial(self._batch, jobs, 100, 5)
        for jobs in (1, 2):
            yield f"`replay --jobs {jobs}`, 2 files of 10 min", partial(self._batch, jobs, 2, 600)

    def profiles(self) -> Iterator[Case]:
        (minute,) = self._audio("talk", 60)

        def among(count: int) -> Run:
            return self._replay([minute], self._profiles("learned", count))

        def learn(n: int) -> Run:
            trips = self._audio("talk", 60, count=3 * n)
            return self._replay([*trips, "--learn"], self._profiles("learned", 1))

        def new_model(n: int) -> Run:
            return measure(
                script("library", self._profiles("outdated", 35 * n), minute, "new-model")
            )

        def sync(n: int) -> Run:
            office, small = self._profiles("plain", 35 * n), self._folder / f"small-{n}"
            self._run(
                "drivers",
                "export",
                "0",
                small.with_suffix(".profile"),
                "--no-audio",
                "--profiles",
                office,
            )
            small.mkdir()
            for path in office.iterdir():
                shutil.copy(small.with_suffix(".profile"), small / path.name)
            return self._run("drivers", "sync", small, "--profiles", self._folder / f"van-{n}")

        yield "`replay`, 1 min, among 1 profile with a full history", among
        yield "The same among 100", lambda n: among(100 * n)
        yield "`replay --learn`, 3 trips of 1 min, with a full history", learn
        yield "A new model, until the driver is scored, among 35 profiles", new_model
        yield "`drivers sync`, 35 profiles without audio", sync

    def fleet(self) -> Iterator[Case]:
        """`make bench-fleet` has the collector, and a million trips."""

        @cache
        def office(n: int) -> Path:
            (folder := self._folder / f"fleet-{n}").mkdir()
            measure(script("pilot", 20 * n, folder))
            return folder

        def run(command: str, *files: str) -> Callable[[int], Run]:
            def at(n: int) -> Run:
                paths = (each if each.startswith("-") else office(n) / each for each in files)
                return self._run("fleet", command, *paths, "--database", office(n) / "fleet.db")

            return at

        yield "`fleet import`, 20 vans for 30 days", run("import", "messages.jsonl")
        yield "`fleet outcomes`, the same", run("outcomes", "tests.csv")
        yield "`fleet status`", run("status")
        yield "`fleet report`", run("report", "report.html")
        yield "`fleet adapt`", run("adapt", "--out", "model", "--replace")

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
        yield "`enroll`, 1 min", lambda n: self._run(*command, *self._audio("shuffled", 60 * n))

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
            out = "--out", self._folder / "model", "--replace"
            return self._run("train", *corpus, "--steps", 10 * n, *out)

        yield "`train`, 10 steps, 3 speakers to learn from and 3 to calibrate on", run

    def calibrate(self) -> Iterator[Case]:
        def run(n: int) -> Run:
            return self._run(
                "calibrate",
                *self._corpus({"dev": 3 * n}),
                "--out",
                self._folder / "model",
                "--replace",
            )

        yield "`calibrate`, 3 speakers", run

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
        return self._replay(self._audio("talk", 60 * scale, suffix))

    def _batch(self, jobs: int, files: int, seconds: int, scale: int) -> Run:
        return self._replay([*self._audio("talk", seconds, count=files * scale), "--jobs", jobs])

    def _profiles(self, kind: str, count: int) -> Path:
        if not (folder := self._folder / f"{kind}-{count}").exists():
            measure(script("profiles", kind, count, *self._audio("enrollment", 75), folder))
        return folder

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
        pairs = [first + second for first, second in (each for each in long if len(each) == 2)]
        with (corpus := self._folder / "corpus.csv").open("w", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(("path", "speaker", "session", "split"))
            for split, count in speakers.items():
                pool = [rows for rows in pairs if rows[0]["split"] in POOLS[split]]
                for row in itertools.chain.from_iterable(pool[:count]):
                    writer.writerow(
                        (reference / row["path"], row["speaker"], row["session"], split)
                    )
        return [corpus, "--noise", reference / "noise"]


def _seconds(rows: list[dict[str, str]]) -> float:
    return sum(float(row["seconds"]) for row in rows)


# The reference splits that each of a timed corpus's is filled from. A model refuses to be
# calibrated or evaluated on those who made it, and the dev speakers alone are too few.
POOLS = {"train": ["train"], "dev": ["dev", "test"], "test": ["test"]}
USUAL = ("feed", "replay", "profiles", "report", "enroll", "fleet")
ON_REQUEST = ("live", "simulate", "train", "calibrate", "evaluate")


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(USUAL + ON_REQUEST))
def main(groups: tuple[str, ...]) -> None:
    """Time the interfaces; by default, feed, replay, profiles, report, enroll and fleet.

    `live` uses the default microphone. `simulate` needs the lab extra, and the last three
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
