import grp
import os
import shutil
import socket
from types import SimpleNamespace

import pytest

from deploy import CHECKOUT
from deploy.installer.system import SYSTEM_FILES
from nightround.doctor import machine
from nightround.doctor.finding import Finding, Verdict

OWN_GROUP = grp.getgrgid(os.getegid()).gr_name
OTHER_GROUP = next(group.gr_name for group in grp.getgrall() if group.gr_gid != os.getegid())
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


def write(root, name, text):
    path = root / str(name).lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def with_swap(root):
    write(root, "proc/swaps", "Filename Type Size Used Priority\n/swapfile file 1048572 0 -2\n")
    return root


@pytest.fixture
def laptop(tmp_path):
    write(tmp_path, "sys/power/state", "freeze mem disk\n")
    return with_swap(tmp_path)


@pytest.mark.parametrize(
    ("mode", "group", "verdict"),
    [
        (0o660, OWN_GROUP, Verdict.OK),
        (0o600, None, Verdict.OK),
        (0o666, OWN_GROUP, Verdict.FAILED),
        (0o666, None, Verdict.FAILED),
        (0o600, OWN_GROUP, Verdict.FAILED),
        (0o660, OTHER_GROUP, Verdict.FAILED),
        (0o660, "no-such-group", Verdict.FAILED),
    ],
)
def test_a_socket_is_open_to_its_group_and_nobody_else(tmp_path_factory, mode, group, verdict):
    path = tmp_path_factory.mktemp("s") / "app"
    assert machine.check_socket("socket", path, group, needs_member=True).verdict is Verdict.FAILED
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
    path.chmod(mode)
    assert machine.check_socket("socket", path, group, needs_member=True).verdict is verdict


def test_swap_is_a_fault_unless_memory_is_locked(tmp_path):
    write(tmp_path, "proc/swaps", "Filename Type Size Used Priority\n")
    assert machine.check_swap(locked=False, root=tmp_path).verdict is Verdict.OK
    assert machine.check_swap(locked=False, root=with_swap(tmp_path)).verdict is Verdict.FAILED
    assert machine.check_swap(locked=True, root=tmp_path).verdict is Verdict.OK


@pytest.mark.parametrize(("backing", "verdict"), [("none", Verdict.OK), ("/dev/sda3", Verdict.FAILED)])
def test_zram_is_no_disk_unless_it_writes_back_to_one(tmp_path, backing, verdict):
    write(tmp_path, "proc/swaps", "Filename Type Size Used Priority\n/dev/zram0 partition 1048572 0 5\n")
    write(tmp_path, "sys/block/zram0/backing_dev", f"{backing}\n")
    assert machine.check_swap(locked=False, root=tmp_path).verdict is verdict


def test_hibernation_is_as_grave_as_it_is_possible(laptop):
    assert machine.check_hibernation(laptop).verdict is Verdict.FAILED
    (laptop / "proc/swaps").unlink()
    assert machine.check_hibernation(laptop).verdict is Verdict.WARNING
    write(laptop, "sys/power/state", "freeze mem\n")
    assert machine.check_hibernation(laptop).verdict is Verdict.OK


@needs_systemd
def test_the_kit_turns_hibernation_off_and_a_later_file_can_turn_it_on(laptop):
    write(laptop, SYSTEM_FILES["sleep.conf"], (CHECKOUT / "systemd/sleep.conf").read_text())
    assert machine.check_hibernation(laptop).verdict is Verdict.OK
    write(laptop, "etc/systemd/sleep.conf.d/zz.conf", "[Sleep]\nAllowHybridSleep = yes\n")
    assert machine.check_hibernation(laptop).verdict is Verdict.FAILED


@needs_systemd
def test_a_suspend_to_disk_counts_as_hibernation(laptop):
    write(laptop, SYSTEM_FILES["sleep.conf"], (CHECKOUT / "systemd/sleep.conf").read_text())
    write(laptop, "etc/systemd/sleep.conf", "[Sleep]\nSuspendState=disk\n")
    assert machine.check_hibernation(laptop).mend.endswith(":\nsudo systemctl mask systemd-suspend")


@needs_systemd
def test_a_systemd_that_ignores_the_setting_is_not_believed(laptop, monkeypatch):
    write(laptop, SYSTEM_FILES["sleep.conf"], (CHECKOUT / "systemd/sleep.conf").read_text())
    real = shutil.which("systemd-analyze")
    older = f'#!/bin/sh\n[ "$1" = --version ] && echo "systemd 239 (239-82.el8)" || {real} "$@"\n'
    write(laptop, "bin/systemd-analyze", older)
    (laptop / "bin/systemd-analyze").chmod(0o755)
    monkeypatch.setenv("PATH", str(laptop / "bin"))
    assert machine.check_hibernation(laptop).verdict is Verdict.FAILED


@needs_systemd
def test_it_takes_all_of_the_advice_to_turn_hibernation_off(laptop):
    (laptop / "etc/systemd/system").mkdir(parents=True)
    for command in machine.check_hibernation(laptop).mend.splitlines()[1:]:
        assert machine.check_hibernation(laptop).verdict is Verdict.FAILED
        unit = command.removeprefix("sudo systemctl mask ")
        (laptop / f"etc/systemd/system/{unit}.service").symlink_to(os.devnull)
    assert machine.check_hibernation(laptop).verdict is Verdict.OK


@pytest.mark.parametrize(("free", "verdict"), [(1, "failed"), (50, "warning"), (500, "ok")])
def test_disk_space_is_judged_even_before_the_folder_exists(tmp_path, monkeypatch, free, verdict):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free * 10**6))
    finding = machine.check_disk(tmp_path / "not/yet")
    assert (finding.verdict, finding.detail) == (verdict, f"{free} MB free.")


def test_advice_is_wrapped_to_the_screen_and_commands_are_not():
    command = "sudo " + "long " * 20
    *prose, last = (
        Finding("swap", Verdict.FAILED, "word " * 40, f"{'word ' * 40}\n{command}").as_text().split("\n")
    )
    assert prose[0].startswith("FAILED  swap")
    assert max(map(len, prose)) < 80
    assert last.lstrip() == command
