"""The command line. Commands import what they need when they run, so that --help is instant."""

import logging
import os
import sys

import click

from edge_intox.cli import (
    adapt,
    daemon,
    demo,
    devices,
    doctor,
    drivers,
    enroll,
    evaluate,
    listen,
    replay,
    simulate,
    status,
    train,
    trip,
)
from edge_intox.errors import EdgeIntoxError
from edge_intox.views.text import print_error

BAD_INPUT, INTERRUPTED = 2, 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edge-intox")
def program() -> None:
    """Detect signs of alcohol in a driver's speech.

    The bundled model learned intoxication from simulation. It never clears anyone to drive.
    """


AT_A_DESK = (demo, devices, drivers, enroll, listen, replay)
IN_A_CAR = (daemon, doctor, status, trip)
IN_THE_LAB = (adapt, evaluate, simulate, train)
for module in AT_A_DESK + IN_A_CAR + IN_THE_LAB:
    program.add_command(module.command)


def main() -> None:
    # Before numpy loads: our products are small, and a pool of threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("edge_intox").addHandler(logging.StreamHandler())
    logging.getLogger("edge_intox").setLevel(logging.INFO)
    logging.getLogger("edge_intox").propagate = False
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
