import configparser
import re
import shutil
import subprocess

import pytest

from deploy import CHECKOUT
from deploy.installer import system
from deploy.installer.install import FIRST_SETTINGS
from nightround.service.settings import INSTALLED_SETTINGS, Settings, load_settings
from nightround_client import protocol

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


@pytest.fixture
def root(tmp_path):
    """Holds the units where the installer puts them, and the least that they refer to."""
    folder = tmp_path / "etc/systemd/system"
    folder.mkdir(parents=True)
    for unit in system.UNITS:
        shutil.copy(CHECKOUT / "systemd" / unit, folder)
    (folder / "sysinit.target").write_text("[Unit]\nDefaultDependencies=no\n")
    program = tmp_path / system.CURRENT.relative_to("/") / "venv/bin/nightround"
    program.parent.mkdir(parents=True)
    program.touch(mode=0o755)
    return tmp_path


def analyze(root, *arguments):
    command = ["systemd-analyze", f"--root={root}", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def verify(root):
    result = analyze(root, "verify", "--recursive-errors=no", *system.UNITS)
    return result.returncode, result.stdout


def exposure(root):
    report = analyze(root, "security", "--offline=true", system.SERVICE).stdout
    return float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1])


def edit_service(root, old, new):
    service = root / "etc/systemd/system" / system.SERVICE
    service.write_text(service.read_text().replace(old, new))


def section(unit, name):
    parser = configparser.ConfigParser(strict=False)
    parser.read(CHECKOUT / "systemd" / unit)
    return parser[name]


@needs_systemd
def test_systemd_has_no_remark_on_the_units(root):
    assert verify(root) == (0, "")
    edit_service(root, "MemorySwapMax", "MemorySwapMaximum")
    assert verify(root)[0] != 0


@needs_systemd
def test_nor_on_the_example(root):
    shutil.copy(CHECKOUT / "systemd/examples/nightround-lamp.service", root / "etc/systemd/system")
    (root / "bin").mkdir()
    (root / "bin/sh").touch(mode=0o755)
    result = analyze(root, "verify", "--recursive-errors=no", "nightround-lamp.service")
    assert (result.returncode, result.stdout) == (0, "")


@needs_systemd
def test_the_service_is_barely_exposed(root):
    assert exposure(root) <= 0.5
    edit_service(root, "CapabilityBoundingSet=\n", "")
    assert exposure(root) > 0.5


def test_units_installer_daemon_and_clients_agree(tmp_path):
    (tmp_path / "first.toml").write_text(FIRST_SETTINGS.format(device=1042, system=system))
    (tmp_path / system.PINNED_KEY.name).touch()
    settings = load_settings(tmp_path / "first.toml")
    application, operator, outcomes = (section(unit, "Socket") for unit in system.UNITS[:3])
    service = section(system.SERVICE, "Service")

    assert system.SETTINGS == INSTALLED_SETTINGS
    assert settings.maker_key == tmp_path / system.PINNED_KEY.name
    assert (settings.device, settings.public_data) == (1042, False)
    assert str(settings.state) == str(Settings().state) == f"/var/lib/{service['StateDirectory']}"
    assert str(settings.socket) == application["ListenSequentialPacket"] == protocol.DEFAULT_SOCKET
    assert f'"{protocol.DEFAULT_SOCKET}"' in (CHECKOUT / "client/nightround.h").read_text()
    assert operator["ListenStream"] == protocol.DEFAULT_SOCKET + protocol.OPERATOR_SUFFIX
    assert outcomes["ListenStream"] == protocol.DEFAULT_SOCKET + protocol.OUTCOMES_SUFFIX
    assert application["SocketGroup"] == outcomes["SocketGroup"] == settings.application_group
    assert operator["SocketGroup"] == settings.operator_group
    assert settings.shutdown_within < int(service["TimeoutStopSec"])
