"""Options that several commands share."""

from pathlib import Path

import click

from edge_intox.profile import Mode

PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)

config = click.option("--config", type=PATH, metavar="FILE", help="Settings, in YAML.")
profiles = click.option("--profiles", type=PATH, metavar="DIR", help="Where profiles are kept.")
model = click.option("--model", type=PATH, metavar="DIR", help="A model folder, not the bundled.")
device = click.option("--device", metavar="NAME", help="Part of the microphone's name.")
channel = click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Hear only this one, counted from 1."
)
driver = click.option("--driver", metavar="NAME", help="Who drives; by default, go by the voice.")
as_json = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Seeds all that is random.")
add = click.option("--add", is_flag=True, help="Add to the profile of that name.")
replace = click.option("--replace", is_flag=True, help="Overwrite the profile of that name.")


language = click.option(
    "--language",
    type=click.Choice(["en", "de"], case_sensitive=False),
    help="For the driver; by default the locale's, or with --speak the configuration's.",
)
speak = click.option("--speak", is_flag=True, help="Say it all aloud: the driver needs no screen.")
noise = click.option(
    "--noise", type=EXISTING_FOLDER, metavar="DIR", help="Noise recordings; else it is synthesized."
)
sober = click.option("--sober", type=PATH, metavar="CORPUS", help="More speech, all of it sober.")
alc_channel = click.option(
    "--channel",
    type=click.Choice(["car", "headset"]),
    default="car",
    show_default=True,
    help="Which of ALC's microphones.",
)
false_alarms = click.option(
    "--false-alarms",
    type=click.FloatRange(0.001, 0.05),
    default=0.01,
    show_default=True,
    metavar="SHARE",
    help="The share of alarms in sober trips to aim for.",
)
model_out = click.option("--out", type=FOLDER, required=True, metavar="DIR", help="The new model.")
replace_model = click.option("--replace", is_flag=True, help="Overwrite a model in --out.")
work = click.option(
    "--work", type=FOLDER, metavar="DIR", help="Keep intermediate files here, and reuse them."
)


def mode(add: bool, replace: bool) -> Mode:
    if add and replace:
        raise click.UsageError("Give --add or --replace, not both.")
    return "add" if add else "replace" if replace else "new"
