"""Refuses a recipe that a bundle was not built from, since a report on the two would describe neither."""

from collections.abc import Iterator

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.manifest import sha256
from nightround.errors import NightroundError
from nightround.scoring.scorer import Scorer
from nightround_models.building.fitting import least_divergence
from nightround_models.intake import Materials
from nightround_models.recipe import Recipe
from nightround_models.stressing.bench import Bench

SETTINGS = ("name", "groups", "pool", "sessions_between_false_alarms", "divergence_limit")
ROUNDING = 1e-3  # as between the arithmetic of two machines


def check_provenance(recipe: Recipe, materials: Materials, scorer: Scorer) -> None:
    differences = list(_differences(recipe, materials, scorer))
    if not differences and not _same_reference(Bench(scorer, materials.reference, dict)):
        differences.append(f"the reference ({recipe.reference})")
    if differences:
        raise NightroundError(
            f"The bundle {scorer.bundle.folder} was not built from this recipe as it now stands. They differ "
            f"in {', '.join(differences)}. Name the bundle's own recipe, or run `nightround build` again."
        )


def _differences(recipe: Recipe, materials: Materials, scorer: Scorer) -> Iterator[str]:
    manifest = scorer.bundle.manifest
    yield from (f"`{key}`" for key in SETTINGS if getattr(recipe, key) != getattr(manifest, key))
    onnx = materials.certified.onnx
    if (sha256(onnx) if onnx else None) != manifest.files.get(manifest.certified.file):
        yield f"the certified model ({recipe.certified})"
    built = [manifest.files[verifier.file] for verifier in manifest.verifiers]
    given = [sha256(verifier.onnx) for verifier in materials.verifiers]
    if built[: len(given)] != given or (not materials.train and len(built) != len(given)):
        yield "the verifiers"
    if list(map(_identity, materials.inputs)) != list(map(_identity, manifest.inputs)):
        yield "the inputs or their names"
    if materials.outputs != manifest.outputs:
        yield "the outputs or their tolerances"


def _identity(spec: InputSpec) -> tuple[object, ...]:
    """Without what another release may have guessed otherwise."""
    return spec.name, spec.dtype, spec.shape, spec.channel_names


def _same_reference(bench: Bench) -> bool:
    """A bundle holds no copy of its reference, so compare what it learnt: the errors and the divergence."""
    statistics, (answers, scored) = bench.bundle.statistics, bench.unaltered
    if not scored.scores:
        return False
    least = least_divergence(statistics.scales)
    found = [*bench.true_shortfalls(answers), *np.maximum(scored.scores.divergence.mean(axis=0), least)]
    learnt = [
        *(metric.reference for metric in bench.manifest.metrics),
        *statistics.baselines[0].divergence,
    ]
    return np.allclose(found, learnt, rtol=ROUNDING, atol=0)
