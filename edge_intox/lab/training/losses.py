"""The loss of each task that the network learns."""

from collections.abc import Sequence
from dataclasses import astuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import cross_entropy, mse_loss, normalize, one_hot

from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.training.augmentation import F0, ONSET, PHONE, SECOND, SPEECH, VOICED
from edge_intox.lab.training.batches import REFERENCES
from edge_intox.lab.training.references import PHONES, UNKNOWN_PHONE
from edge_intox.lab.training.resnet import HIDDEN, FrameOutput, MultiTaskResNet
from edge_intox.network.frames import F0_BINS, F0_STEP_SEMITONES
from edge_intox.network.head import LOG_DURATION, SECOND_SOURCE, SPEAKER_EMBEDDING, SPEECH_LOGIT

# An additive-margin softmax (AM-softmax) over the training speakers.
SPEAKER_SCALE = 30.0
SPEAKER_MARGIN = 0.2
F0_BLUR_SEMITONES = 0.4
# The usual size of each effect, by which its errors are measured.
EFFECT_SCALES = astuple(Effects(1.5, 0.3, 0.15, 0.5, 0.35, 0.1, 0.2, 0.05, 1.0))
STRETCH_SCALE = 0.1
# Beside those, the label of alcohol counts this many times more.
ALCOHOL_BOOST = 3.0
WEIGHTS = {
    "alcohol": 1.0,
    "speaker": 1.0,
    "speech": 2.0,
    "second source": 1.5,
    "duration": 1.0,
    "effects": 5.0,
    "stretch": 2.5,
    "activity": 8.0,
    "voicing": 3.0,
    "f0": 2.0,
    "onsets": 8.0,
    "rate": 30.0,
    "phones": 1.0,
}


class Losses(nn.Module):
    """It holds the layers that only training needs.

    The label of alcohol says too little about one window for the embedding to learn from. So where
    it is `simulated`, the simulator's effects are learned too.
    """

    def __init__(self, network: MultiTaskResNet, classes: int, *, simulated: bool) -> None:
        super().__init__()
        self.network, self._simulated = network, simulated
        self.centroids = nn.Linear(network.readouts[SPEAKER_EMBEDDING].size, classes, bias=False)
        # Naming the phones helps to count them.
        self.phones = nn.Linear(max(network.shape.frame_width, 1), len(PHONES))
        self.effects = nn.Linear(HIDDEN, len(EFFECT_SCALES))
        width = network.shape.widths[-1]
        self.stretch = nn.Sequential(nn.BatchNorm1d(width, affine=False), nn.Linear(width, 1))

    def forward(self, batch: Sequence[Tensor], margin_share: float) -> dict[str, Tensor]:
        """`batch` has the fields of a `Batch`."""
        features, targets, speakers, log_durations, intoxicated, effects = batch
        network, grouped, spoken = self.network, effects.shape[:2].numel(), len(speakers)
        embedding, readouts, frames = network(features[:, None])

        groups = embedding[:grouped].view(*effects.shape[:2], -1)
        hidden = network.compared(groups[:REFERENCES], groups[REFERENCES:])

        centroids = self.centroids.weight
        cosines = normalize(readouts[SPEAKER_EMBEDDING][:spoken]) @ normalize(centroids).T
        margins = SPEAKER_MARGIN * margin_share * one_hot(speakers, len(centroids))
        per_window = cross_entropy(SPEAKER_SCALE * (cosines - margins), speakers, reduction="none")

        is_speech = (torch.arange(len(features), device=features.device) < spoken).float()
        losses = {
            "alcohol": bce(network.output(hidden).flatten(), intoxicated),
            "speaker": 0.15 * per_window[:grouped].mean() + 0.85 * per_window[grouped:].mean(),
            "speech": bce(readouts[SPEECH_LOGIT].flatten(), is_speech),
        }
        if readout := network.readouts.get(SECOND_SOURCE):
            amplitudes = targets[:spoken, :1, SECOND] / readout.scale
            losses["second source"] = mse_loss(readouts[SECOND_SOURCE][:spoken], amplitudes)
        if self._simulated:
            changes = (effects[REFERENCES:] - effects[0]) / effects.new_tensor(EFFECT_SCALES)
            losses["effects"] = mse_loss(self.effects(hidden), changes)
            stretches = self.stretch(embedding[:spoken]).flatten()
            losses["stretch"] = mse_loss(stretches, log_durations / STRETCH_SCALE)
            losses["alcohol"] = losses["alcohol"] * ALCOHOL_BOOST
        if frames:
            return losses | self._frame_losses(frames, targets)
        # A network that labels no frames reads tempo from the whole window. Its speaker's own
        # tempo is noise in that label.
        stretches = log_durations / network.readouts[LOG_DURATION].scale
        misses = readouts[LOG_DURATION].flatten()[:spoken] - stretches
        return losses | {"duration": misses.square().mean()}

    def _frame_losses(self, frames: FrameOutput, targets: Tensor) -> dict[str, Tensor]:
        logits, f0_logits, hidden = (each.permute(0, 2, 3, 1).squeeze(1).float() for each in frames)
        has_f0, is_aligned = targets[..., F0].isfinite(), targets[..., ONSET].isfinite()
        semitones = torch.arange(F0_BINS, device=targets.device) * F0_STEP_SEMITONES
        distances = (targets[..., F0][has_f0][:, None] - semitones) / F0_BLUR_SEMITONES
        blurred = (-distances.square() / 2).softmax(dim=1)
        onsets = targets[..., ONSET].nan_to_num()

        def log_rate(onsets: Tensor, speech: Tensor) -> Tensor:
            """Of a window's aligned frames. The constants steady one that has few."""
            phones, frames = (onsets * is_aligned).sum(1), (speech * is_aligned).sum(1)
            return ((phones + 2) / (frames + 8)).log()

        found = log_rate(logits[..., ONSET].sigmoid(), logits[..., SPEECH].sigmoid())
        phones = targets[..., PHONE].long()
        is_named = phones != UNKNOWN_PHONE
        return {
            "activity": bce(logits[..., SPEECH], targets[..., SPEECH]),
            "voicing": bce(logits[..., VOICED], targets[..., VOICED]),
            "f0": _mean(cross_entropy(f0_logits[has_f0], blurred, reduction="none")),
            "onsets": _mean(bce(logits[..., ONSET], onsets, reduction="none")[is_aligned]),
            "rate": (found - log_rate(onsets, targets[..., SPEECH])).square().mean(),
            "phones": _mean(
                cross_entropy(self.phones(hidden[is_named]), phones[is_named], reduction="none")
            ),
        }


def _mean(losses: Tensor) -> Tensor:
    """A corpus without transcripts has no references for some tasks."""
    return losses.sum() / max(len(losses), 1)
