"""Gathers a bundle's models: the certified one, the maker's own verifiers, and those trained here."""

from collections.abc import Callable
from dataclasses import dataclass

from nightround.bundle.runtime import Model
from nightround.bundle.specs import ModelSpec
from nightround.cli import missing_extra
from nightround.errors import NightroundError
from nightround_models.building import folder
from nightround_models.dataset import Dataset
from nightround_models.intake import Materials
from nightround_models.recipe import Recipe
from nightround_models.training import Budget, Candidate, SecondOpinion, count_operations, train_verifiers


@dataclass(frozen=True)
class Models:
    files: dict[str, bytes]
    certified: ModelSpec
    verifiers: tuple[ModelSpec, ...]
    predict: Model
    """The certified model, ready to run."""
    opinion: SecondOpinion | None
    operations: int
    """What a record costs in all of the models."""


def gather_models(recipe: Recipe, materials: Materials, progress: Callable[[str], None]) -> Models:
    files = {folder.CERTIFIED: materials.certified.onnx}
    certified = materials.certified.spec.model_copy(update={"file": folder.CERTIFIED})
    predict = Model(materials.certified.onnx, certified, materials.outputs)
    verifiers: list[ModelSpec] = []

    def file_for(name: str, onnx: bytes) -> str:
        files[file := folder.verifier_file(len(verifiers) + 1, name)] = onnx
        return file

    for given in materials.verifiers:
        verifiers.append(given.spec.model_copy(update={"file": file_for(given.name, given.onnx)}))
    operations = sum(map(count_operations, files.values()))
    opinion = None
    if materials.train:
        training = train_verifiers(
            materials.train,
            materials.reference,
            materials.inputs,
            materials.outputs,
            predict,
            budget=Budget(recipe.training.milliseconds_per_record, recipe.training.megabytes),
            seed=recipe.seed,
            progress=progress,
            operations=count_operations(materials.certified.onnx),
            extra=_across_sites(recipe, materials.train, materials, progress) if recipe.generalize else (),
        )
        opinion, operations = training.opinion, operations + training.operations
        for each in training.verifiers:
            verifiers.append(each.spec(file_for(each.name, each.model), materials.inputs, materials.outputs))
    return Models(files, certified, tuple(verifiers), predict, opinion, operations)


def _across_sites(
    recipe: Recipe, train: Dataset, materials: Materials, progress: Callable[[str], None]
) -> list[Candidate]:
    try:
        from nightround_models.generalize.verifiers import train_across_sites
    except ModuleNotFoundError as error:
        raise NightroundError(missing_extra("The recipe's `generalize`", error, "generalize")) from None
    return train_across_sites(
        recipe.generalize, train, materials.inputs, materials.outputs, seed=recipe.seed, progress=progress
    )
