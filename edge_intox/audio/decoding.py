"""All the audio in a recording, at its own rate, with its gaps. An unread end is an error."""

import io
from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

from edge_intox.audio import Gap
from edge_intox.audio.container import STALE_LENGTH_CURE, Source, links_of
from edge_intox.audio.multitrack import side_by_side
from edge_intox.audio.track import Pcm, Track, check_channels
from edge_intox.audio.wav import WavPackets
from edge_intox.errors import AudioError

# Samples of all channels in one block. Long ones cost less; short ones keep a pipe live, and
# several streams in step.
LONG_BLOCK, SHORT_BLOCK = 1 << 16, 1 << 12

# A stated length includes the encoder's padding, and may be that of a video that runs on.
MIN_SHORTFALL_S = 1.0
UNKNOWN_FRAMES = 1 << 30  # in the header of an AVI that FFmpeg wrote to a pipe
# After its last whole packet, a file may have tags, and a page or a frame that was cut off.
TAIL_BYTES, TAIL_S = 4096, 2.0
# These may end in an index, which is under a hundredth of the file unless it lists every packet.
INDEXED_FORMATS, INDEX_SHARE = {"mov", "matroska", "avi", "asf", "mxf", "nut", "caf"}, 0.01


def audio_streams(container: InputContainer) -> list[av.AudioStream]:
    if not container.streams.audio:
        raise AudioError("it has no audio stream. Record with the microphone on.")
    if container.format.long_name.startswith("PCM"):  # FFmpeg would guess 44.1 kHz and mono
        raise AudioError("it has no header to give its rate. Export it as WAV or FLAC.")
    if not (streams := [each for each in container.streams.audio if each.codec_context]):
        raise AudioError("FFmpeg has no decoder for its audio. Export it as WAV or FLAC.")
    check_channels(sum(stream.codec_context.channels for stream in streams))
    return streams


def decode(file: io.FileIO) -> Iterator[Pcm | Gap]:
    """Several audio streams become the channels of one."""
    start_s = 0.0
    for source in links_of(file):
        with source.open() as container:
            demuxer = _Demuxer(container, source)
            if len(demuxer.tracks) > 1:
                yield from side_by_side(demuxer.blocks(), demuxer.tracks)
            else:
                yield from (block for _, block in demuxer.blocks())
            yield from demuxer.finish(start_s)
            start_s += demuxer.longest.end_s


class _Demuxer:
    def __init__(self, container: InputContainer, source: Source) -> None:
        self._container, self._source = container, source
        streams = audio_streams(container)
        size = SHORT_BLOCK if source.is_live or len(streams) > 1 else LONG_BLOCK
        self.tracks = [Track(stream, size) for stream in streams]
        self._format = container.format.name.partition(",")[0]
        self._wav = WavPackets(container.demux(), source) if self._format == "wav" else None
        self._used_bytes = 0  # how far into the file the packets that made sense reach
        self._last_at = 0  # where the furthest of them begins

    @property
    def longest(self) -> Track:
        return max(self.tracks, key=lambda track: track.end_s)

    def blocks(self) -> Iterator[tuple[Track, Pcm | Gap]]:
        tracks = {track.stream.index: track for track in self.tracks}
        for packet in self._packets():
            if not (size := packet.size):
                continue
            track = tracks.get(packet.stream_index)
            if track is None or track.decode(packet):
                # Packets in one Ogg page or Matroska block share its position.
                self._last_at = max(self._last_at, packet.pos or 0)
                self._used_bytes = max(self._used_bytes, self._last_at) + size
            if track and track.ready:
                yield from _taken(track)
        for track in self.tracks:
            track.decode(None)
            track.flush()
            yield from _taken(track)

    def finish(self, start_s: float) -> Iterator[Gap]:
        """A file that was cut off ends in a gap. One that goes on unread is an error."""
        track = self.longest
        stated_s = self._stated_s(track)
        is_short = (self._counted_s(track) or stated_s) - track.end_s > MIN_SHORTFALL_S
        is_complete = bool(stated_s) and not is_short
        has_unread_end = self._has_unread_end(track, is_complete=is_complete, is_short=is_short)
        if not track.heard_s and (has_unread_end or is_short or track.failed_bytes):
            raise AudioError(
                f"no audio can be decoded from {start_s:.1f} s on. {self._source.cure}"
            )
        if has_unread_end:
            may_be_stale = self._source.is_length_bound and not is_short
            otherwise = STALE_LENGTH_CURE if may_be_stale else "If it is damaged, copy it again."
            raise AudioError(
                f"it cannot be read past {start_s + track.end_s:.1f} s, though the file goes on. "
                f"If files were joined, give each by itself. {otherwise}"
            )
        # Without a stated length, nothing tells whether zeros at the end were once audio.
        is_pcm = "pcm" in track.stream.codec_context.name
        is_padded = self._source.padding_bytes > TAIL_BYTES and not is_pcm
        if is_short or (is_padded and not stated_s):
            # Of no length, or the trip would end as `unknown` whatever had been heard until then.
            yield Gap(0.0)

    def _packets(self) -> Iterator[av.Packet[Any]]:
        """Ogg's demuxer gives up after 64 KiB of damage, but looks further when asked again."""
        tried_at = -1
        while self._source.tell() > tried_at:
            tried_at = self._source.tell()
            try:
                yield from self._wav or self._container.demux()
            except av.FFmpegError:
                if self._format == "ogg":
                    continue
            return  # `finish` tells by the bytes that are left whether that was the end

    def _stated_s(self, track: Track) -> float:
        """0 if the recording does not say."""
        container, stream = self._container, track.stream
        if self._wav:
            return track.seconds_in(self._wav.stated_bytes)
        # A fragmented MP4's length is only that of the fragments that could be found.
        is_fragmented = self._format == "mov" and b"mvex" in self._source.head
        is_open_ended = is_fragmented or stream.frames == UNKNOWN_FRAMES
        if is_open_ended or container.duration_estimation_method != "stream":
            return 0.0
        if stream.duration:
            return float(stream.duration * stream.time_base)
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base

    def _counted_s(self, track: Track) -> float:
        """By the header's count of frames, in formats whose duration follows the file's size."""
        frames = track.stream.frames
        is_counted = self._format in ("avi", "caf") and frames != UNKNOWN_FRAMES
        return float(frames * track.stream.time_base) if is_counted else 0.0

    def _has_unread_end(self, track: Track, *, is_complete: bool, is_short: bool) -> bool:
        is_indexed = self._format in INDEXED_FORMATS
        if is_indexed and is_complete:  # the rest is its index, and whatever a camera adds
            return self._ends_undecoded(0) or self._source.has_file_after(self._last_at)
        unread = self._source.bytes_after(self._used_bytes)
        # A recorder that reserves its space leaves zeros. Within a stated length they are damage.
        padding = 0 if is_short else self._source.padding_bytes
        if self._ends_undecoded(padding):
            return True
        unread -= padding + (self._wav.tag_bytes if self._wav else 0)
        share = INDEX_SHARE * is_indexed + (TAIL_S / track.heard_s if track.heard_s else 0)
        return unread > TAIL_BYTES + share * self._used_bytes

    def _ends_undecoded(self, padding_bytes: int) -> bool:
        return any(t.seconds_in(t.unheard_bytes - padding_bytes) > TAIL_S for t in self.tracks)


def _taken(track: Track) -> list[tuple[Track, Pcm | Gap]]:
    ready, track.ready = track.ready, []
    return [(track, block) for block in ready]
