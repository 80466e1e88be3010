import hashlib
import json
import os
import re
import sys
from importlib import metadata

import pytest
from click.testing import CliRunner

from deploy import CHECKOUT, wheels
from deploy.make_kit import make_kit, memory_mib
from deploy.sbom import bill_of_materials
from deploy.vendored import libraries_in
from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from tests.deploy.wheelhouse import write_wheel

ARM = wheels.Target("aarch64", "3.13")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The only place where pip looks."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    write_wheel(tmp_path / "index", "pip", "25.0")
    return tmp_path / "index"


def test_wheels_are_chosen_for_the_device_and_not_for_this_machine(index, tmp_path):
    for tag in ["cp313-cp313-manylinux_2_28_x86_64", "cp311-cp311-manylinux_2_28_aarch64"]:
        write_wheel(index, "native", "1.0", tag=tag)
    for version in ["1.0", "2.0"]:
        write_wheel(index, "native", version, tag="cp313-cp313-manylinux_2_28_aarch64")
    for name in ["there", "here"]:
        write_wheel(index, name, "1.0")
    condition = "platform_machine == 'aarch64' and python_version == '3.13'"
    needs = ["native", f"there; {condition}", "here; platform_machine != 'aarch64'", "big; extra == 'models'"]
    ours = wheels.Wheel.read(write_wheel(tmp_path / "wheels", "nightround", "1.0", needs))
    (tmp_path / "constraints.txt").write_text("native==1.0\n")

    gathered = wheels.gather(ours, ARM, tmp_path / "constraints.txt")

    assert [wheel.path for wheel in gathered] == sorted((tmp_path / "wheels").iterdir())
    assert [wheel.path.name for wheel in gathered] == [
        "native-1.0-cp313-cp313-manylinux_2_28_aarch64.whl",
        "nightround-1.0-py3-none-any.whl",
        "pip-25.0-py3-none-any.whl",
        "there-1.0-py3-none-any.whl",
    ]


def test_a_dependency_with_no_wheel_for_the_device_is_named(index, tmp_path):
    write_wheel(index, "native", "1.0", tag="cp313-cp313-manylinux_2_28_x86_64")
    ours = wheels.Wheel.read(write_wheel(tmp_path / "wheels", "nightround", "1.0", ["native"]))
    with pytest.raises(NightroundError, match=r"(?s)Python 3.13 on aarch64.*native"):
        wheels.gather(ours, ARM, None)


def test_all_that_is_installed_is_pinned_and_in_the_bill_of_materials(whole_kit, bundle):
    digests = {
        path.name.split("-")[0]: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (whole_kit / "wheels").iterdir()
        if not path.name.startswith("pip-")
    }
    pins = re.findall(r"(?m)^(\w+)==\S+ --hash=sha256:(\w+)$", (whole_kit / "requirements.txt").read_text())
    assert dict(pins) == digests
    bill = json.loads((whole_kit / "sbom.cdx.json").read_text())
    parts = {part["name"]: part for part in [bill["metadata"]["component"], *bill["components"]]}
    models = {name: digest for name, digest in bundle.manifest.files.items() if name.endswith(".onnx")}
    assert {name: part["hashes"][0]["content"] for name, part in parts.items()} == digests | models
    assert {part["supplier"]["name"] for part in parts.values()} == {"Acme", "Zoë Author"}
    assert parts["cffi"]["authors"] == [{"name": "Zoë Author"}]
    assert bill["metadata"]["authors"] == [bill["metadata"]["supplier"]] == [{"name": "Acme"}]
    assert {"ref": "pynacl", "dependsOn": ["cffi"]} in bill["dependencies"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' wheels hold other libraries")
def test_the_bill_of_materials_names_the_libraries_inside_the_real_wheels(tmp_path, bundle):
    gathered = [write_wheel(tmp_path, "nightround", "1.0", ["numpy", "onnxruntime", "pynacl"])]
    for name in ("numpy", "onnxruntime", "pynacl"):
        telling = [file for file in metadata.files(name) if re.search("LICENSE|Notices|gfortran", file.name)]
        files = {str(file): file.read_binary() for file in telling}
        gathered.append(write_wheel(tmp_path, name, "1.0", files=files))
    bill = json.loads(bill_of_materials(list(map(wheels.Wheel.read, gathered)), bundle.manifest, ARM, "Acme"))
    inside = {each["ref"]: set(each.get("dependsOn", ())) for each in bill["dependencies"]}
    assert {"numpy/OpenBLAS", "numpy/libgfortran"} <= inside["numpy"]
    assert {"onnxruntime/Eigen", "onnxruntime/abseil-cpp", "onnxruntime/google/re2"} <= inside["onnxruntime"]
    assert inside["pynacl"] == {"pynacl/libsodium"}


def test_a_wheels_own_bill_gives_versions(tmp_path):
    crates = [{"name": "regex", "version": "1.11"}, {"name": "cc", "version": "1.2", "scope": "excluded"}]
    files = {"core-1.0.dist-info/sboms/core.json": json.dumps({"components": crates})}
    [library] = libraries_in(write_wheel(tmp_path, "core", "1.0", files=files))
    assert (library.name, library.version) == ("regex", "1.11")


def test_the_services_memory_grows_with_the_models(kit):
    assert "\nMemoryMax=1025M\n" in (kit / "systemd/bundle.conf").read_text()
    copy = Bundle.load(kit / "bundle")
    os.truncate(kit / "bundle/certified.onnx", 300 << 20)
    assert memory_mib(copy) == 2225


def test_the_card_is_filled_in_and_fits_one_page(whole_kit, bundle, maker):
    card = (whole_kit / "card.txt").read_text(encoding="ascii")
    assert f"Model ward {bundle.manifest.tag}" in card
    assert maker.fingerprint in card
    assert hashlib.sha256((whole_kit / "install.sh").read_bytes()).hexdigest()[:20] in card
    assert not re.search(r"@\w+@", card)
    assert len(card.splitlines()) <= 60
    assert max(map(len, card.splitlines())) <= 78


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--python=3.9"], "3.11 or later"),
        (["--application=clinic,viewer"], "Repeat the option"),
        (["--out=."], "already exists"),
        ([], "is not a bundle"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(tmp_path, options, advice):
    arguments = [str(tmp_path), f"--out={tmp_path / 'kit'}", "--application=clinic", *options]
    result = CliRunner().invoke(make_kit, arguments)
    assert result.exit_code != 0
    assert advice in result.output
    assert not any(tmp_path.iterdir())


def test_the_technicians_page_has_only_commands_of_the_card_which_the_rehearsal_types(whole_kit):
    page = (CHECKOUT / "docs/technician.md").read_text().replace("1042", "NUMBER")
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    assert len(commands) > 5
    assert [command for command in commands if command not in (whole_kit / "card.txt").read_text()] == []
