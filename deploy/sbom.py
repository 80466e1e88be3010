"""The kit's bill of materials, in CycloneDX 1.6: all that is installed, and the models."""

from cyclonedx.contrib.license.factories import LicenseFactory
from cyclonedx.model import HashAlgorithm, HashType, Property
from cyclonedx.model.bom import Bom
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.contact import OrganizationalContact, OrganizationalEntity
from cyclonedx.model.license import License
from cyclonedx.output.json import JsonV1Dot6
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from deploy.vendored import Library, libraries_in
from deploy.wheels import Target, Wheel
from nightround.bundle.manifest import Manifest
from nightround.errors import NightroundError
from nightround.signing import file_hash

UNKNOWN = "NOASSERTION"  # SPDX's word, which tools for these bills know


def bill_of_materials(installed: list[Wheel], manifest: Manifest, target: Target, maker: str) -> str:
    """The JSON, valid by the standard's own schema."""
    packages = {wheel.name: _package(wheel) for wheel in installed}
    ours = packages["nightround"]
    ours.type, ours.purl = ComponentType.APPLICATION, None
    models = [_model(model.file, manifest, maker) for model in manifest.models]
    bill = Bom(components=[*(each for each in packages.values() if each is not ours), *models])
    bill.metadata.component = ours
    bill.metadata.supplier = OrganizationalEntity(name=maker)
    bill.metadata.authors.add(OrganizationalContact(name=maker))
    bill.metadata.properties.update(
        Property(name=f"nightround:{name}", value=value) for name, value in vars(target).items()
    )
    bill.register_dependency(ours, models)
    for wheel in installed:
        package = packages[wheel.name]
        inside = [_vendored(library, package) for library in libraries_in(wheel.path)]
        bill.components.update(inside)
        needed = [packages[name] for name in wheel.needs(target) if name in packages]
        bill.register_dependency(package, needed + inside)
    text = JsonV1Dot6(bill).output_as_string(indent=2)
    if problem := JsonStrictValidator(SchemaVersion.V1_6).validate_str(text):
        raise NightroundError(f"The bill of materials is not valid CycloneDX 1.6: {problem}")
    return text


def _package(wheel: Wheel) -> Component:
    authors = wheel.people("Author") or wheel.people("Maintainer") or [UNKNOWN]
    return Component(
        bom_ref=wheel.name,
        name=wheel.name,
        version=wheel.version,
        purl=PackageURL("pypi", name=wheel.name, version=wheel.version),
        supplier=OrganizationalEntity(name=", ".join(wheel.people("Maintainer") or authors)),
        authors=[OrganizationalContact(name=name) for name in authors],
        hashes=_hashes(file_hash(wheel.path)),
        licenses=_licences(wheel.licence),
    )


def _vendored(library: Library, package: Component) -> Component:
    return Component(
        bom_ref=f"{package.name}/{library.name}/{library.version or ''}".rstrip("/"),
        name=library.name,
        version=library.version,
        purl=PackageURL.from_string(library.purl) if library.purl else None,
        supplier=package.supplier,
        description=f"According to {library.evidence}, in {package.name} {package.version}.",
        hashes=_hashes(library.sha256),
        licenses=_licences(library.licence),
    )


def _model(file: str, manifest: Manifest, maker: str) -> Component:
    return Component(
        type=ComponentType.MACHINE_LEARNING_MODEL,
        bom_ref=f"bundle/{file}",
        group=manifest.name,
        name=file,
        version=manifest.tag,
        supplier=OrganizationalEntity(name=maker),
        hashes=_hashes(manifest.files[file]),
    )


def _hashes(sha256: str | None) -> list[HashType]:
    return [HashType(alg=HashAlgorithm.SHA_256, content=sha256)] if sha256 else []


def _licences(text: str | None) -> list[License]:
    return [LicenseFactory().make_from_string(text)] if text else []
