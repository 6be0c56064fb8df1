"""Starts PortAudio, and only when a microphone is wanted: all else works without it."""

import ctypes
from contextlib import suppress
from functools import cache
from typing import Any

from edge_intox.errors import MicrophoneError

# PortAudio lists devices by opening all that ALSA defines. These are no microphones, and opening
# them loads 16 MiB of FFmpeg, and leaks 12 KiB every time.
NOT_MICROPHONES = (b"pcm.a52", b"pcm.lavrate")


@cache
def portaudio() -> Any:
    _hide_plugins()
    try:
        import sounddevice
    except OSError as error:
        raise MicrophoneError(
            "no microphone can be used without PortAudio. Install it: apt install libportaudio2."
        ) from error
    except Exception as error:  # its PortAudioError, which cannot be named without importing it
        raise _does_not_start(error) from error
    _mend_names(sounddevice)
    return sounddevice


def look_again() -> None:
    """PortAudio lists devices only when it starts, and sounddevice has no public way to restart."""
    sounddevice = portaudio()
    with suppress(sounddevice.PortAudioError):  # it did not start last time
        sounddevice._terminate()
    _hide_plugins()
    try:
        sounddevice._initialize()
    except sounddevice.PortAudioError as error:
        raise _does_not_start(error) from error
    _mend_names(sounddevice)


def as_text(name: bytes) -> str:
    """Each byte that is not UTF-8 becomes "?". Linux cuts long names, even within a character."""
    return name.decode(errors="surrogateescape").encode(errors="replace").decode()


def _mend_names(sounddevice: Any) -> None:
    """sounddevice can open no device whose name is not UTF-8, and then lists none at all.

    The name is changed where it lies, to one of the same length. ALSA opens a device by another.
    """
    library, ffi = sounddevice._lib, sounddevice._ffi
    for index in range(library.Pa_GetDeviceCount()):
        name = library.Pa_GetDeviceInfo(index).name
        if (mended := as_text(ffi.string(name)).encode()) != ffi.string(name):
            ffi.memmove(name, mended, len(mended))


def _does_not_start(error: Exception) -> MicrophoneError:
    return MicrophoneError(f"PortAudio does not start: {error}. Check the system's sound set-up.")


def _hide_plugins() -> None:
    """Only from this process, and only until PortAudio next stops."""
    if (alsa := _alsa()) and alsa.snd_config_update() >= 0:
        tree, node = ctypes.c_void_p.in_dll(alsa, "snd_config"), ctypes.c_void_p()
        for name in NOT_MICROPHONES:
            if alsa.snd_config_search(tree, name, ctypes.byref(node)) == 0:
                alsa.snd_config_delete(node)


@cache
def _alsa() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libasound.so.2")
    except OSError:
        return None
