"""The kit's bill of materials, in CycloneDX 1.6."""

import uuid
from datetime import UTC, datetime
from typing import Any

from deploy.installer.kit import sha256
from deploy.wheels import Target, Wheel
from nightround.bundle.manifest import Manifest

Json = dict[str, Any]


def bill_of_materials(ours: Wheel, wheels: list[Wheel], manifest: Manifest, target: Target) -> Json:
    models = [
        {"type": "machine-learning-model", "bom-ref": f"bundle/{model.file}", "name": model.file}
        | {"group": manifest.name, "version": manifest.tag, "hashes": _hashes(manifest.files[model.file])}
        for model in (manifest.certified, *manifest.verifiers)
    ]
    libraries = [
        _component(wheel) | {"type": "library", "purl": f"pkg:pypi/{wheel.name}@{wheel.version}"}
        for wheel in wheels
        if wheel.name != ours.name
    ]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
            "component": _component(ours) | {"type": "application"},
            "properties": [
                {"name": "nightround:machine", "value": target.machine},
                {"name": "nightround:python", "value": target.python},
            ],
        },
        "components": libraries + models,
        "dependencies": [{"ref": wheel.name, "dependsOn": sorted(wheel.needs(target))} for wheel in wheels],
    }


def _component(wheel: Wheel) -> Json:
    return {
        "bom-ref": wheel.name,
        "name": wheel.name,
        "version": wheel.version,
        "hashes": _hashes(sha256(wheel.path)),
        "licenses": _licences(wheel),
    }


def _hashes(digest: str) -> list[Json]:
    return [{"alg": "SHA-256", "content": digest}]


def _licences(wheel: Wheel) -> list[Json]:
    if expression := wheel.metadata["License-Expression"]:
        return [{"expression": expression}]
    classifiers = wheel.metadata.get_all("Classifier", [])
    names = [line.rpartition(" :: ")[2] for line in classifiers if line.startswith("License ::")]
    return [
        {"license": {"name": name}} for name in names or wheel.metadata.get("License", "").splitlines()[:1]
    ]
