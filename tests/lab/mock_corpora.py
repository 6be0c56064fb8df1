"""Labelled corpora with a planted effect, cut from the reference audio.

The effect is a lower, faster voice: the opposite of what the bundled model looks for, so a model
can only find it by learning from the labels.
"""

import csv
import json

import numpy as np
import soundfile
import soxr

from edge_intox.audio.recording import load_recording
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import by_speaker
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice

PLANTED = Effects(pitch_semitones=-2.5, speech_duration=-0.18)
PART = 45 * 16000


def voices(reference_audio, count):
    """Yield each speaker's speech to enroll with, and for a plain trip and a planted one."""
    speakers = by_speaker(read_corpus(reference_audio / "speech.csv"), "train")
    sessions = [
        s for each in speakers if len((s := max(each, key=lambda s: len(s.paths))).paths) >= 14
    ]
    assert len(sessions) >= count
    for session in sessions[:count]:
        speech = np.resize(np.concatenate(list(map(load_recording, session.paths[:14]))), 3 * PART)
        enrollment, plain, other = speech.reshape(3, PART)
        yield (
            enrollment,
            plain,
            OverlapAddVoice([other]).render(PLANTED, np.random.default_rng(0))[0],
        )


def write_manifest(folder, people, *, shuffled, seed=0, tag=None):
    """Shuffled labels are right for half of the speakers, and the wrong way round for the rest.

    Any fixed detector is at chance on those, so an AUC on them says nothing of whether it works.
    """
    wrong = np.random.default_rng(seed).permutation(len(people)) % 2
    with (folder / "corpus.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "speaker", "session", "split", "bac_permille"])
        for index, (enrollment, *trips) in enumerate(people):
            trips = trips[::-1] if shuffled and wrong[index] else trips
            # A trace of alcohol makes the middle session a sober trip that never enrolls.
            for session, (audio, level) in enumerate(
                zip([enrollment, *trips], [0, 0.1, 0.9], strict=True)
            ):
                with soundfile.SoundFile(folder / f"{index}-{session}.wav", "w", 16000, 1) as sound:
                    if tag and level > 0.5:
                        sound.comment = tag
                    sound.write(audio)
                rows.writerow([f"{index}-{session}.wav", index, session, "train", level])
    return folder / "corpus.csv"


def write_alc_recording(
    root,
    layout,
    speaker,
    session,
    prompt,
    audio,
    bak,
    *,
    take=0,
    aco=None,
    channels="hm",
    phones=(),
):
    """`phones` are each a label, a first sample and a number of samples."""
    for channel in channels:
        stem = f"{speaker:03}{session}{prompt:03}_{channel}_{take:02}"
        block = f"BLOCK{session // 100}"
        folder, suffix = {
            "download": (root / f"ses{session}", ".wav"),
            "original": (root / "DATA" / block / f"SES{session}", ".WAV"),
            "emu": (root / "EMU/ALC_emuDB" / f"{block}_SES{session}_ses" / f"{stem}_bndl", ".wav"),
        }[layout]
        folder.mkdir(parents=True, exist_ok=True)
        name = stem.upper() if layout == "original" else stem
        soundfile.write(folder / (name + suffix), audio, 16000, format="WAV")
        (folder / f"{name}.par").write_text(
            "LHD: Partitur 1.3\n"
            + (f"ACO: {aco}\n" if aco else "")
            + "LBD:\n"
            + "".join(f"MAU:\t{start}\t{count - 1}\t0\t{label}\n" for label, start, count in phones)
        )
        if layout != "original":
            labels = [{"name": "sex", "value": "F"}, {"name": "bak", "value": str(bak)}]
            annotation = {"levels": [{"items": [] if prompt == 1 else [{"labels": labels}]}]}
            items = [
                {
                    "sampleStart": start,
                    "sampleDur": count - 1,
                    "labels": [{"name": "phonetic", "value": label}],
                }
                for label, start, count in phones
            ]
            annotation["levels"].append({"name": "phonetic", "items": items})
            (folder / f"{stem}_annot.json").write_text(json.dumps(annotation))
    if layout == "original":
        table = root / "TABLE/SESSEXT.TBL"
        table.parent.mkdir(exist_ok=True)
        text = table.read_text() if table.exists() else "SES\tSCD\tSEX\tAGE\tBAK\n"
        table.write_text(f"{text}{session}\t{speaker:03}\tF\t30\t{bak}\n")


def write_challenge_splits(root, **speakers):
    folder = root / "DOC/IS2011CHALLENGE"
    folder.mkdir(parents=True)
    for name, numbers in speakers.items():
        rows = [f"BLOCK10/SES1001/{number:03}1001001_H_00.WAV\tA\n" for number in numbers]
        (folder / f"{name}.TBL").write_text("".join(rows))


def write_alc(root, people, *, reversed_labels=False):
    """Three speakers to train on and four to calibrate on; the rest are for testing."""
    for index, (enrollment, *trips) in enumerate(people):
        sober, drunk = trips[::-1] if reversed_labels else trips
        for session, prompt, audio, bak in [
            (2000, 2, enrollment, 0),
            (2000, 8, sober, 0),
            (1000, 8, drunk, 0.0009),
        ]:
            write_alc_recording(
                root, "download", index, session + index, prompt, audio, bak, channels="m"
            )
    write_challenge_splits(root, TRAIN=range(3), D1=range(3, 7), TEST=range(7, len(people)))
    return root


def write_alc_of_utterances(root, people, *, train, dev, utterances=6, seconds=6):
    """Short aligned recordings, as the papers have. The phones are made up, but not their tempo.

    MFCCs hardly hear pitch, so here the planted effect lowers the formants too.
    """
    rng, length = np.random.default_rng(0), seconds * 16000
    for index, (enrollment, sober, planted) in enumerate(people):
        drunk = soxr.resample(planted, 16000 * 0.9, 16000)
        if index >= train + dev:
            write_alc_recording(
                root, "download", index, 2000 + index, 2, enrollment, 0, channels="m"
            )
        for session, audio, bak, change in [
            (2000, sober, 0, 0),
            (1000, drunk, 9e-4, (1 + PLANTED.speech_duration) / 0.9 - 1),
        ]:
            for take, cut in enumerate(audio[: utterances * length].reshape(utterances, length)):
                counts = (rng.uniform(1000, 1600, 20 * seconds) * (1 + change)).astype(int).tolist()
                starts = np.cumsum([0, *counts]).tolist()
                labels = ["<p:>", *rng.choice(["a:", "t", "n", "I"], len(counts) - 1)]
                phones = [
                    p for p in zip(labels, starts, counts, strict=False) if sum(p[1:]) <= length
                ]
                options = {"take": take, "channels": "m", "phones": phones}
                write_alc_recording(
                    root, "download", index, session + index, 8, cut, bak, **options
                )
    splits = np.split(np.arange(len(people)), [train, train + dev])
    write_challenge_splits(root, **dict(zip(["TRAIN", "D1", "TEST"], splits, strict=True)))
    return root
