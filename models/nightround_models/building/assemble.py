"""The steps of a build, in order."""

from dataclasses import dataclass
from pathlib import Path

from nightround.bundle import archive
from nightround.bundle.ensemble import Ensemble
from nightround.bundle.known_answers import KnownAnswers
from nightround.bundle.load import KNOWN_ANSWERS, LABELLED_REFERENCE, STATISTICS, Bundle
from nightround.bundle.manifest import Advice, Manifest, SudoSpec
from nightround.bundle.metric_spec import MetricSpec
from nightround.errors import NightroundError
from nightround_models import intake, progress
from nightround_models.building import folder
from nightround_models.building.familiarity import Familiarity
from nightround_models.building.fitting import fit_statistics
from nightround_models.building.metrics import observed_metrics
from nightround_models.building.models import Models, gather_models
from nightround_models.recipe import Recipe


@dataclass(frozen=True)
class Built:
    bundle: Bundle
    reference_sessions: int
    notes: list[str]
    """What the engineer should know of this bundle's data and verifiers."""


def build_bundle(recipe: Recipe, out: Path) -> Built:
    folder.check_replaceable(out)
    progress.say("Reading the data and trying the models")
    materials = intake.prepare(recipe)
    reference = materials.reference
    metrics = observed_metrics(materials.outputs, reference.answers, reference)
    models = gather_models(recipe, materials)
    manifest = _manifest(recipe, materials, models, metrics)

    progress.say("Fitting the error estimate and the alarms to the reference")
    ensemble = Ensemble(manifest, models.files.__getitem__)
    answers = ensemble.ask(reference.inputs, [reference.answers[output.name] for output in manifest.outputs])
    familiarity = Familiarity.fit(manifest.inputs, reference, materials.train, answers.verifier_embedding)
    estimators = models.fit_estimators(materials, ensemble.verifiers, familiarity.assess)
    fitted = fit_statistics(
        recipe,
        manifest,
        answers,
        reference,
        familiarity,
        [each.model for each in estimators],
        materials.mismatch_margins,
    )

    files = {
        **models.files,
        STATISTICS: archive.pack(fitted.statistics),
        KNOWN_ANSWERS: archive.pack(KnownAnswers.record(ensemble, reference.inputs, manifest.inputs)),
    }
    if fitted.labelled_reference:
        files[LABELLED_REFERENCE] = archive.pack(fitted.labelled_reference)
    else:
        manifest = manifest.model_copy(update={"sudo": None})
    folder.write(out, manifest.sealed(files), files)
    findings = [finding for estimator in estimators for finding in estimator.findings]
    return Built(Bundle.load(out), reference.sessions, [*materials.notes, *findings, *fitted.notes])


def _manifest(
    recipe: Recipe, materials: intake.Materials, models: Models, metrics: tuple[MetricSpec, ...]
) -> Manifest:
    return Manifest(
        name=recipe.name,
        inputs=materials.inputs,
        outputs=materials.outputs,
        columns=materials.columns,
        certified=models.certified,
        verifiers=models.verifiers,
        metrics=metrics,
        groups=recipe.groups,
        pool=recipe.pool,
        sessions_between_false_alarms=recipe.sessions_between_false_alarms,
        divergence_limit=recipe.divergence_limit,
        advice={
            name: Advice(action=keys.action or None, contact=keys.contact or None)
            for name, keys in recipe.alarms.items()
        },
        sudo=_sudo_spec(recipe, materials),
    )


def _sudo_spec(recipe: Recipe, materials: intake.Materials) -> SudoSpec | None:
    """SUDO needs classes: those of a classifier, or the two sides of a regression's threshold."""
    suitable = [
        output.name
        for output in materials.outputs
        if output.task.exclusive or (not output.task.probabilities and output.threshold is not None)
    ]
    if recipe.sudo.output and recipe.sudo.output not in suitable:
        raise NightroundError(
            f"SUDO cannot watch output {recipe.sudo.output!r}. Name a classification in [sudo], "
            "or give the regression a clinical `threshold`."
        )
    return (
        SudoSpec(output=recipe.sudo.output or suitable[0], embedding=recipe.sudo.embedding)
        if suitable
        else None
    )
