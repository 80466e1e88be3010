import hashlib
import json
import os
import re

import pytest
from click.testing import CliRunner

from deploy import wheels
from deploy.installer.kit import Kit
from deploy.make_kit import CHECKOUT, make_kit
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


def test_every_wheel_is_pinned_and_in_the_bill_of_materials(whole_kit, bundle):
    digests = {
        path.name.split("-")[0]: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (whole_kit / "wheels").iterdir()
    }
    assert (whole_kit / "requirements.txt").read_text().splitlines() == [
        f"nightround==0.1.0 --hash=sha256:{digests['nightround']}",
        f"click==8.2 --hash=sha256:{digests['click']}",
    ]
    bill = json.loads((whole_kit / "sbom.cdx.json").read_text())
    parts = [bill["metadata"]["component"], *bill["components"]]
    models = {name: digest for name, digest in bundle.manifest.files.items() if name.endswith(".onnx")}
    assert {part["name"]: part["hashes"][0]["content"] for part in parts} == digests | models
    assert {"ref": "nightround", "dependsOn": ["click"]} in bill["dependencies"]


def test_of_the_bundles_folder_only_the_bundle_is_taken(whole_kit, bundle):
    taken = {name.removeprefix("bundle/") for name in Kit.checked(whole_kit).files if "bundle/" in name}
    assert taken == {"manifest.json", *bundle.manifest.files}


def test_the_card_is_filled_in_and_fits_one_page(whole_kit, bundle):
    card = (whole_kit / "card.txt").read_text(encoding="ascii")
    assert f"Model ward {bundle.manifest.tag}" in card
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
