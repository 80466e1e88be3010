"""The life of an installation, on a throwaway Debian with real systemd and no network.

As root, with debootstrap and systemd-container installed: make rehearsal
It takes some minutes, and prints every screen that the technician would see.
"""

import json
import re
import shlex
import tempfile
from pathlib import Path

import click
import numpy as np

from deploy import CHECKOUT
from tests.deploy.device import Device, bootstrap
from tests.deploy.stick import DATABASE, make_kits, place_application
from tests.support.daemon import wait_until

STICK = "media/USB STICK"
CARD = (CHECKOUT / "deploy/templates/card.txt").read_text()
UPGRADE = "sudo sh /opt/nightround/current/upgrade.sh"
UNINSTALL = "sudo sh /opt/nightround/current/uninstall.sh"
LOG = "/var/log/nightround-installs.log"
MOST_MEGABYTES = 185
# What the installer calls, beside systemd's programs and Python.
TOOLS = "sh cat chmod cp dirname env find id mktemp rm rmdir sed sha256sum shred sort uniq"
OLDER_SYSTEMCTL = '#!/bin/sh\n[ "$1" = --version ] && echo systemd 239 || exec /usr/bin/systemctl "$@"\n'


class Rehearsal:
    def __init__(self, device, fingerprint):
        self.device = device
        self.fingerprint = fingerprint
        self.run = device.run
        self.sent = 0

    def type(self, command, status=0, kit="", lines=(), told=""):
        """As the technician, who knows only the card and any options that the maker has `told` them."""
        assert command.replace("1042", "NUMBER").replace(self.fingerprint, "FINGERPRINT") in CARD
        command = f"{command} {told}".strip()
        keyboard = shlex.join(["printf", r"%s\n", *lines])
        screen = self.run(f"cd '/{STICK}/{kit}' && {keyboard} | {command}", "tech", status)
        print(f"$ {command}\n{screen}\n", flush=True)
        return screen

    def install(self, kit, status=0):
        return self.type(f"sudo sh install.sh --device 1042 --key {self.fingerprint}", status, kit)

    def is_refused(self, kit, cause):
        def device():
            return self.main_process(), self.run(
                "find /etc /opt/nightround /tmp -mindepth 1 -printf '%p %C@'"
            )

        before = device()
        assert cause in self.type(UPGRADE, status=1, kit=kit)
        assert device() == before

    def application(self, arguments, user="clinic"):
        return self.run(f"cd /opt/clinic && python3 application.py {arguments}", user)

    def see_patients(self, file="usual.npz"):
        assert self.application(file) == "0 dropped"
        self.sent += len(np.load(self.device.root / "opt/clinic" / file)["x"])

    def status(self):
        return json.loads(self.run("nightround status --json", "tech", status=None))

    def all_are_verified(self):
        wait_until(lambda: self.status()["sessions"]["verified"] == self.sent)
        assert self.status()["sessions"]["dropped"] == 0
        assert self.status()["running"]

    def runs_version(self, version):
        assert self.run("nightround --version").endswith(version)
        assert f"/releases/{version}-" in self.run(f"cat /proc/{self.main_process()}/cmdline")
        assert len(self.run("ls /opt/nightround/releases").split()) == 1

    def main_process(self):
        return int(self.run("systemctl show --property=MainPID --value nightround"))

    def prepare(self):
        """The device has no network, ensurepip or compiler"""
        self.run(
            "useradd clinic && useradd tech && echo 'tech ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/tech"
        )
        assert self.run("ls /sys/class/net") == "lo"
        self.run("! python3 -c 'import ensurepip' && ! command -v cc")

    def earlier_release(self):
        """Release 0.1.0 sees patients, and raises an alarm"""
        self.type("sudo sh install.sh --device 1042", kit="0.1.0")
        self.see_patients()
        self.see_patients("faulty.npz")
        self.all_are_verified()
        assert "harm" in self.status()["alarms"]

    def signed_upgrade(self):
        """A broken kit leaves it as it was. A sound one upgrades it and pins the key, history whole"""
        before = self.status()
        assert "does not know the maker's key" in self.type("sudo sh install.sh", status=1, kit="signed")
        assert "previous version is running again" in self.install("broken", status=1)
        self.runs_version("0.1.0")
        assert "outcomes" not in self.run("find /etc/systemd /run/nightround")
        self.run("! test -e /etc/nightround/maker.pem")
        self.install("signed")
        self.run(f"cmp /etc/nightround/maker.pem '/{STICK}/signed/keys/1.pem'")
        self.all_are_verified()
        after = self.status()
        assert (after["tag"], after["alarms"]) == (before["tag"], before["alarms"])
        assert self.run("find /opt/nightround -name reference.npz -not -path '*/demo/*'") == ""
        self.type("nightround status", status=2)
        self.run(f"{UNINSTALL} --erase-history")
        assert self.leftovers() == []
        self.sent = 0

    def first_install(self):
        """A first install pins the key, with BusyBox's tools and a systemd that claims to be 239"""
        assert "Put sudo" in self.run(f"sh '/{STICK}/first/install.sh' --device 1042", "tech", status=1)
        assert "The kit is whole" in self.run(f"sh '/{STICK}/first/install.sh' --check", "tech")
        card = (self.device.root / STICK / "first/card.txt").read_text()
        assert self.type("sha256sum install.sh", kit="first")[:20] in card
        assert "maker's number" in self.type("sudo sh install.sh", status=1, kit="first")
        # sudo's path starts with /usr/local.
        self.run(f"for tool in {TOOLS}; do ln -s /usr/bin/busybox /usr/local/sbin/$tool; done")
        (older := self.device.root / "usr/local/sbin/systemctl").write_text(OLDER_SYSTEMCTL)
        older.chmod(0o755)
        assert "Nightround is installed" in self.install("first")
        assert self.run("systemctl is-enabled systemd-hibernate", status=1) == "masked"
        self.run("/usr/bin/rm /usr/local/sbin/*")
        assert "pinned now" in self.run(f"cat {LOG}")
        assert self.run("systemctl show --property=MemoryMax --value nightround") == str(1025 << 20)
        megabytes = int(self.run("du --summarize --block-size=1000000 /opt/nightround").split()[0])
        print(f"Installed: {megabytes} MB\n")
        assert megabytes <= MOST_MEGABYTES
        self.type("nightround status", status=3)

    def first_day(self):
        """Restart, see patients as one user, and read the screen as another"""
        self.device.switch_off_at_the_wall()
        self.device.switch_on()
        self.see_patients()
        self.all_are_verified()
        assert self.application("usual.npz outcomes") == "True"
        self.type("sudo nightround doctor")
        paper = re.findall(r"[12]:  (.*)", self.type("nightround status"))
        assert "1042" in self.type("nightround decode", lines=paper)
        self.run("nightround audit && nightround --help")

    def other_users(self):
        """Other users can send nothing. Nor can the application clear an alarm, or read the history"""
        assert self.application("usual.npz", "tech") == "33 dropped"
        assert self.application("usual.npz outcomes", "tech") == "False"
        assert "Use sudo" in self.run("nightround acknowledge --reason none", "clinic", status=1)
        for user in ("tech", "clinic"):
            assert "Permission denied" in self.run(f"cat {DATABASE}", user, status=1)

    def mending(self):
        """What doctor says to type mends the fault"""
        self.run("chmod 666 /run/nightround/app.sock")
        for command in re.findall(r"sudo systemctl .*", self.type("sudo nightround doctor", status=1)):
            self.run(command, "tech")
        self.run("nightround doctor")

    def frozen_daemon(self):
        """The watchdog revives a frozen daemon, and the sessions sent meanwhile arrive"""
        frozen = self.main_process()
        self.run(f"kill -STOP {frozen}")
        self.see_patients()
        wait_until(lambda: self.status()["level"] == "UNKNOWN")
        self.type("nightround status", status=3)
        wait_until(lambda: self.main_process() not in (0, frozen))
        self.all_are_verified()
        assert "Watchdog timeout" in self.run("journalctl -u nightround")

    def sensor_fault(self):
        """A sensor fault reaches the screen, the journal and the example's lamp"""
        self.run("cp /opt/nightround/current/systemd/examples/nightround-lamp.service /etc/systemd/system")
        self.run("systemctl start nightround-lamp")
        self.see_patients("faulty.npz")
        self.all_are_verified()
        assert '"temp"' in self.type("nightround status", status=2)
        assert "ALERT harm" in self.run("journalctl -u nightround --priority=err")
        self.type("sudo journalctl -u nightround")
        self.type("nightround history")
        wait_until(lambda: self.run("cat /run/nightround-lamp/level", "clinic") == "ALERT")
        self.run("systemctl stop nightround-lamp")
        assert self.run("cat /run/nightround-lamp/level") == "UNKNOWN"
        self.run("rm -r /etc/systemd/system/nightround-lamp.service /run/nightround-lamp")

    def refusals(self):
        """A foreign, a changed and an older kit are refused, and the daemon refuses an unsigned bundle"""
        self.is_refused("foreign", "another maker's")
        self.is_refused("0.1.0", "not signed")
        self.run(f"touch '/{STICK}/upgrade/argparse.py'")
        self.is_refused("upgrade", "argparse.py was added")
        self.run(f"rm '/{STICK}/upgrade/argparse.py'")
        self.is_refused("signed", "older than the installed one")
        self.run("rm /opt/nightround/current/bundle/SHA256SUMS.sig")
        self.run("systemctl restart nightround", status=1)
        wait_until(lambda: "not signed with the maker's key" in self.run("journalctl -u nightround"))
        self.type("nightround status", status=None)

    def downgrade(self):
        """Going back on purpose is logged"""
        self.type(UPGRADE, kit="signed", told="--downgrade")
        assert re.search(r"tech begins to install .* DOWNGRADE from 1\.0", self.run(f"cat {LOG}"))

    def upgrades(self):
        """Upgrades keep the history and the alarm. The second replaces the key"""
        for kit, version in [("first", "1.0"), ("upgrade", "1.1")]:
            self.type(UPGRADE, kit=kit)
            self.runs_version(version)
            self.all_are_verified()
            assert "harm" in self.status()["alarms"]
        self.run(f"cmp /etc/nightround/maker.pem '/{STICK}/upgrade/keys/2.pem'")
        self.is_refused("first", "since been replaced")
        print(self.run(f"cat {LOG}"), end="\n\n")
        self.type("sudo nightround acknowledge", lines=["Set the thermometer to Celsius"])
        assert self.status()["alarms"] == []
        self.type("sudo systemctl restart nightround")

    def broken_upgrade(self):
        """An upgrade that ruins the history and fails is undone"""
        assert "previous version is running again" in self.type(UPGRADE, status=1, kit="broken")
        self.runs_version("1.1")
        self.see_patients()
        self.all_are_verified()

    def power_cut(self):
        """So is one that a power cut interrupts, when the installer is run again"""
        history = self.device.root / DATABASE.lstrip("/")
        with self.device.start(f"sh '/{STICK}/broken/install.sh'"):
            wait_until(lambda: history.read_bytes() == b"ruined", seconds=600)
            self.device.switch_off_at_the_wall()
        self.device.switch_on()
        assert "interrupted" in self.type(UPGRADE, kit="upgrade")
        self.runs_version("1.1")
        self.all_are_verified()

    def removal(self):
        """Removing keeps the history for the next install, unless told otherwise"""
        self.type(UNINSTALL)
        assert self.leftovers() == ["/etc/nightround", "/var/lib/nightround", LOG]
        assert self.application("usual.npz") == "33 dropped"
        self.type("sudo sh install.sh", kit="upgrade")
        self.all_are_verified()
        print(self.run(f"{UNINSTALL} --erase-history"))
        assert self.leftovers() == []
        self.run("! grep nightround /etc/passwd /etc/group")

    def leftovers(self):
        found = self.run("find /etc /opt /run /usr /var -name '*nightround*' -prune").split()
        return sorted(path for path in found if not path.startswith("/opt/clinic"))

    STEPS = (
        *(prepare, earlier_release, signed_upgrade, first_install, first_day, other_users, mending),
        *(frozen_daemon, sensor_fault, refusals, downgrade, upgrades, broken_upgrade, power_cut, removal),
    )


@click.command(help=__doc__)
@click.option("--debian", type=click.Path(path_type=Path), help="Keep the clean Debian here, for next time.")
def rehearse(debian):
    with tempfile.TemporaryDirectory(prefix="nightround-") as scratch:
        work = Path(scratch)
        debian = debian or work / "debian"
        bootstrap(debian)
        device = Device(work / "device", debian)
        fingerprint = make_kits(work, device.root / STICK)
        place_application(device.root / "opt/clinic", device.root / STICK / "first")
        rehearsal = Rehearsal(device, fingerprint)
        try:
            device.switch_on()
            for step in Rehearsal.STEPS:
                print(f"== {step.__doc__}\n", flush=True)
                step(rehearsal)
        finally:
            device.switch_off_at_the_wall()
    print("\nEvery step held.")


if __name__ == "__main__":
    rehearse()
