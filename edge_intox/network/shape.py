"""The sizes of a network's layers."""

import msgspec


class NetworkShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    stem_stride: int = 2
    widths: tuple[int, ...] = (16, 32, 64, 128)
    blocks: int = 1
    # Of the branch that labels each frame. With one, the stem strides over frequency alone.
    frame_width: int = 0


RESNET18 = NetworkShape(stem_stride=1, blocks=2)  # the paper's, at seven times the cost
WITH_FRAMES = NetworkShape(frame_width=96)
