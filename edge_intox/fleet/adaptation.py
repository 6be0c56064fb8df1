"""`fleet adapt`: a model for this fleet, from its summaries and its breath tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from edge_intox.errors import FleetError
from edge_intox.fleet.database import Database, remember, setting
from edge_intox.fleet.fit import fit_scorer, with_thresholds
from edge_intox.fleet.samples import Sample, Sharing, read_samples, sharing
from edge_intox.fleet.validation import Validation, validate
from edge_intox.lab.calibration.sober import MIN_TWO_DAY_SPEAKERS, scarcity_notes
from edge_intox.lab.corpus.marking import SIMULATED_NOTE
from edge_intox.model.folder import Model, read_files, version_of, write_folder
from edge_intox.model.spec import ModelSpec

# With trips, and again with positives. Fewer cannot show how people differ.
MIN_DRIVERS = MIN_TWO_DAY_SPEAKERS
SHARE_CUES = "Set privacy.share_cues in the vans, once their drivers have agreed."


@dataclass(frozen=True)
class Adaptation:
    samples: Sequence[Sample]
    moved: float  # from the old effect towards the recorded one
    validation: Validation
    spec: ModelSpec
    files: dict[str, bytes]
    remarks: list[str]  # on data that went unused

    def write(self, folder: Path, database: Database) -> None:
        """From now on, `fleet status` takes this model for the newest."""
        write_folder(folder, self.spec, self.files)
        with database.writing() as connection:
            earlier = setting(connection, "adapted_models") or ""
            remember(connection, "adapted_models", f"{earlier} {version_of(self.spec)}")


def adapt(
    database: Database,
    parent: Path,
    limit_permille: float,
    target_rate: float,
    *,
    keep_effect: bool,
) -> Adaptation:
    model = Model.load(parent)
    with database.reading() as connection:
        shared, samples = (
            sharing(connection, model),
            read_samples(connection, model, limit_permille),
        )
    remarks, sober = list(_unused(shared)), [each for each in samples if not each.intoxicated]
    if (drivers := len({each.speaker for each in sober})) < MIN_DRIVERS:
        raise FleetError(
            f"{drivers} drivers have assessed trips with cues and no positive test, and adapting "
            f"needs {MIN_DRIVERS}. {' '.join(remarks) or 'Collect more.'}"
        )
    drinkers = len({each.speaker for each in samples if each.intoxicated})
    if 0 < drinkers < MIN_DRIVERS and not keep_effect:
        remarks.append(
            f"{drinkers} drivers have a positive test with cues, and it takes {MIN_DRIVERS} to "
            "learn alcohol's effect. It stays as it is."
        )
    learns = drinkers >= MIN_DRIVERS and not keep_effect
    samples = samples if learns else sober
    calibration, moved = fit_scorer(samples, model.calibration)
    labelled = learns or model.basis == "recorded"
    calibration = with_thresholds(calibration, sober, target_rate, labelled=labelled)
    is_simulated = learns and any(each.is_simulated for each in samples)
    spec = replace(
        model.spec,
        basis="simulated" if is_simulated else "recorded" if moved else model.basis,
        calibration=calibration,
        provenance=model.spec.provenance
        | {"fleet_drivers": drivers, "fleet_drinkers": drinkers * learns},
        notes=scarcity_notes([each.deltas for each in sober]) + [SIMULATED_NOTE] * is_simulated,
    )
    validation = validate(samples, model.calibration, calibration)
    return Adaptation(samples, moved, validation, spec, read_files(parent, model.spec), remarks)


def _unused(shared: Sharing) -> Iterator[str]:
    of_all = f"of {sum(shared)} trips and checks"
    if shared.without_cues:
        yield f"{shared.without_cues} {of_all} came without their cues. {SHARE_CUES}"
    if other := shared.of_another_network:
        yield f"{other} {of_all} were measured by another network. Give the vans' own with --model."
