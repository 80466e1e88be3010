"""The manifest: what a bundle is, with a hash of every file in it and of itself."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from nightround.bundle import format1
from nightround.bundle.channels import channel_names
from nightround.bundle.inputs import InputSpec
from nightround.bundle.metric_spec import MetricSpec
from nightround.bundle.specs import Columns, ModelSpec, OutputSpec, Spec
from nightround.errors import NightroundError
from nightround.stats.tally import SMALLEST_POOL

FORMAT = 2
MANIFEST = "manifest.json"
RESTORE = "Copy the bundle again from its source, or rebuild it with `nightround build`."


class Advice(Spec):
    action: str | None = None
    contact: str | None = None


class SudoSpec(Spec):
    output: str
    embedding: str | None = None
    """A tensor of the certified model to take features from, in place of the inputs."""


class Manifest(Spec):
    format: int = FORMAT
    name: str
    inputs: tuple[InputSpec, ...]
    outputs: tuple[OutputSpec, ...]
    columns: Columns
    certified: ModelSpec
    verifiers: tuple[ModelSpec, ...] = Field(min_length=1)
    metrics: tuple[MetricSpec, ...]
    """Each output's error, in the order of the outputs; then the other metrics."""
    groups: tuple[str, ...]
    pool: int = Field(ge=SMALLEST_POOL)
    sessions_between_false_alarms: int
    divergence_limit: float | None
    advice: dict[str, Advice]
    sudo: SudoSpec | None
    files: dict[str, str] = Field({})
    """The SHA-256 of every other file."""
    digest: str = ""
    """The SHA-256 of the rest of this manifest, and so of the whole bundle."""

    @property
    def tag(self) -> str:
        return self.digest[:4].upper()

    @property
    def closed(self) -> bool:
        """The certified model is not in the bundle, so its answers are known only from the application."""
        return not self.certified.file

    @property
    def models(self) -> tuple[ModelSpec, ...]:
        """Those that the bundle holds."""
        return self.verifiers if self.closed else (self.certified, *self.verifiers)

    @property
    def channels(self) -> list[str | int]:
        return channel_names(self.inputs)

    def output_index(self, name: str) -> int:
        return [output.name for output in self.outputs].index(name)

    def sealed(self, files: dict[str, bytes]) -> "Manifest":
        listed = self.model_copy(update={"files": {name: sha256(data) for name, data in files.items()}})
        return listed.model_copy(update={"digest": _digest(listed.model_dump(mode="json"))})


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise NightroundError(
            f"{folder} is not a bundle: it has no {MANIFEST}. Name the folder that `nightround build` made."
        )
    changed = NightroundError(f"{path} has changed since it was built. {RESTORE}")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise NightroundError(
                f"{folder} has bundle format {content['format']}, and this release reads up to {FORMAT}. "
                "Upgrade Nightround."
            )
        if content["digest"] != _digest(content):
            raise changed
        return Manifest.model_validate(format1.manifest(content) if content["format"] == 1 else content)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise changed from None


def _digest(content: dict[str, Any]) -> str:
    return sha256(json.dumps({**content, "digest": ""}, sort_keys=True).encode())
