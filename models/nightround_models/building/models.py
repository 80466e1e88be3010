"""Gathers a bundle's models: the certified one, the maker's own verifiers, and those trained here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import ModelSpec
from nightround.stats.arrays import Floats
from nightround_models import training
from nightround_models.building import folder
from nightround_models.intake import Materials
from nightround_models.recipe import Recipe
from nightround_models.training import Predictor, SecondOpinion, TrainerSettings, count_operations


@dataclass(frozen=True)
class Models:
    files: dict[str, bytes]
    certified: ModelSpec
    verifiers: tuple[ModelSpec, ...]
    predict: Predictor
    """The certified model or, where that is closed, a stand-in distilled from its answers."""
    opinions: Mapping[str, SecondOpinion]
    operations: int
    """What a record costs in all of the models."""
    settings: TrainerSettings

    def fit_estimators(
        self,
        materials: Materials,
        verifiers: Sequence[Model],
        assess: Callable[[Inputs], tuple[Floats, Floats]],
    ) -> list[training.Estimator]:
        names = [PurePosixPath(spec.file).stem for spec in self.verifiers]
        return training.fit_estimators(
            materials.reference,
            materials.inputs,
            materials.outputs,
            self.predict,
            dict(zip(names, verifiers, strict=True)),
            assess,
            operations=self.operations,
            opinions=self.opinions,
            settings=self.settings,
        )


def gather_models(recipe: Recipe, materials: Materials) -> Models:
    inputs, outputs, train = materials.inputs, materials.outputs, materials.train
    keys = recipe.training
    settings = TrainerSettings(
        recipe.seed, keys.milliseconds_per_record, keys.megabytes, keys.epochs, keys.backbone
    )
    files, certified, operations = {}, materials.certified.spec, 0
    if materials.certified.onnx:
        files[folder.CERTIFIED] = materials.certified.onnx
        certified = certified.model_copy(update={"file": folder.CERTIFIED})
        operations = count_operations(materials.certified.onnx)
    predict = materials.predict or stand_in(materials, recipe.seed, keys.epochs)
    verifiers: list[ModelSpec] = []

    def file_for(name: str, onnx: bytes) -> str:
        files[file := folder.verifier_file(len(verifiers) + 1, name)] = onnx
        return file

    for given in materials.verifiers:
        verifiers.append(given.spec.model_copy(update={"file": file_for(given.name, given.onnx)}))
    opinions: Mapping[str, SecondOpinion] = {}
    if train:
        extra = []
        if recipe.generalize:
            from nightround_models.generalization.verifiers import train_across_sites  # imports PyTorch

            extra = train_across_sites(recipe.generalize, train, inputs, outputs, seed=recipe.seed)
        trained = training.train_verifiers(
            train,
            materials.reference,
            inputs,
            outputs,
            predict,
            operations=operations,
            settings=settings,
            extra=extra,
        )
        opinions, operations = trained.opinions, operations + trained.operations
        for each in trained.verifiers:
            verifiers.append(each.spec(file_for(each.name, each.model), inputs, outputs))
    operations += sum(count_operations(given.onnx) for given in materials.verifiers)
    return Models(files, certified, tuple(verifiers), predict, opinions, operations, settings)


def stand_in(materials: Materials, seed: int, epochs: int | None = None) -> Model:
    datasets = [materials.reference, *([materials.train] if materials.train else [])]
    candidate = training.train_stand_in(
        datasets, materials.inputs, materials.outputs, TrainerSettings(seed, epochs=epochs)
    )
    return candidate.load(materials.inputs, materials.outputs)
