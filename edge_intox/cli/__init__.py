"""The command line. Commands import what they need when they run, so that starting is quick."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib import import_module
from types import FrameType

import click

from edge_intox.errors import EdgeIntoxError
from edge_intox.views.text import print_error

BAD_INPUT, INTERRUPTED = 2, 130
GARBAGE_OBJECTS = 10_000

# Each is the `command` of the module of that name.
AT_A_DESK = ("demo", "devices", "drivers", "enroll", "listen", "replay")
IN_A_CAR = ("check", "daemon", "doctor", "reload", "status", "trip")
AT_THE_OFFICE = ("fleet",)
IN_THE_LAB = ("adapt", "calibrate", "evaluate", "reproduce", "simulate", "train")


class _Interrupt(KeyboardInterrupt, Exception):  # noqa: N818
    """PyAV passes on only an `Exception` from a file's `read`. It takes any other for the end."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(AT_A_DESK + IN_A_CAR + AT_THE_OFFICE + IN_THE_LAB)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # After a typing error click suggests from those that are loaded, so then all are.
        known = self.list_commands(ctx)
        for name in [cmd_name] if cmd_name in known else known:
            self.add_command(import_module(f"{__name__}.{name}").command)
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edge-intox")
def program() -> None:
    """Detect signs of alcohol in a driver's speech.

    The bundled model learned intoxication from simulation. It never clears anyone to drive.
    """


def _interrupt(_: int, frame: FrameType | None) -> None:
    """Outside of PyAV's callbacks, an `except Exception` could swallow an `_Interrupt`."""
    while frame and frame.f_globals.get("__name__") != "edge_intox.audio.container":
        frame = frame.f_back
    raise _Interrupt if frame else KeyboardInterrupt


def main() -> None:
    # Before numpy loads: our products are small, and a pool of threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage among the modules, as they load and at the exit, is a tenth of a short run.
    gc.set_threshold(GARBAGE_OBJECTS)
    atexit.register(gc.freeze)
    logging.getLogger("edge_intox").addHandler(logging.StreamHandler())
    logging.getLogger("edge_intox").setLevel(logging.INFO)
    logging.getLogger("edge_intox").propagate = False
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a shell's background
        signal.signal(signal.SIGINT, _interrupt)
    try:
        sys.exit(program(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        print_error(f"{error.format_message()} See --help.")
    except EdgeIntoxError as error:
        print_error(str(error))
    except OSError as error:
        print_error(f'{error.strerror}: "{error.filename or "output"}".')
    except click.Abort:
        sys.exit(INTERRUPTED)
    sys.exit(BAD_INPUT)
