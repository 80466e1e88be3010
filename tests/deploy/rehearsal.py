"""The life of an installation, on a throwaway Debian with real systemd and no network.

As root, with debootstrap and systemd-container installed: make rehearsal
It takes some minutes, and prints every screen that the technician would see.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import click
import numpy as np

from deploy.make_kit import CHECKOUT
from tests.deploy.device import Device, bootstrap
from tests.support import bundles
from tests.support.daemon import wait_until

STICK = "media/USB STICK"
CARD = (CHECKOUT / "deploy/templates/card.txt").read_text()
DATABASE = "/var/lib/nightround/nightround.db"
MOST_MEGABYTES = 185

APPLICATION = """
import sys
import numpy as np
from nightround_client import Monitor

monitor, visits = Monitor(), np.load(sys.argv[1])
if "outcomes" in sys.argv:
    sys.exit(print(monitor.send_outcomes(visits["output"], visits["y"]).result().ok))
for x, output in zip(visits["x"], visits["output"]):
    with monitor.session() as session:
        session.record(x, output)
print(monitor.dropped, "dropped")
"""
RUINOUS_RELEASE = f"""
with open("{DATABASE}", "w") as history:
    history.write("ruined")
__import__("time").sleep(3)  # a moment in which to cut the power
raise SystemExit("This release ruins the history, and then fails.")
"""


def make_kits(work, stick):
    """A first release, an upgrade, and an upgrade that is broken."""
    bundle, source = bundles.build(work / "office").folder, work / "source"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "dist"))
    project = (source / "pyproject.toml").read_text()
    for name, version in [("first", "1.0"), ("upgrade", "1.1"), ("broken", "1.2")]:
        (source / "pyproject.toml").write_text(
            re.sub(r"(?m)^version = .*", f'version = "{version}"', project)
        )
        if name == "broken":
            (source / "daemon/nightround/cli/run.py").write_text(RUINOUS_RELEASE)
        options = ["--out", stick / name, "--application=clinic", "--operator=clinic"]
        subprocess.run([sys.executable, "-m", "deploy.make_kit", bundle, *options], cwd=source, check=True)


def place_application(folder, kit):
    """With its own numpy and the client's own wheel, as a maker's application would have."""
    for wheel in (*kit.glob("client/*.whl"), *kit.glob("wheels/numpy-*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    (folder / "application.py").write_text(APPLICATION)
    x, y = bundles.patients(33, seed=5)
    for name, inputs in [("usual", x), ("faulty", bundles.in_fahrenheit(bundles.patients(220, seed=6)[0]))]:
        np.savez(folder / name, x=inputs, output=bundles.certified_output(inputs), y=y)


class Rehearsal:
    def __init__(self, device):
        self.device = device
        self.run = device.run
        self.sent = 0

    def type(self, command, status=0, kit="", lines=()):
        """As the technician, who knows only the card."""
        assert command.replace("1042", "NUMBER") in CARD
        keyboard = shlex.join(["printf", r"%s\n", *lines])
        screen = self.run(f"cd '/{STICK}/{kit}' && {keyboard} | {command}", "tech", status)
        print(f"$ {command}\n{screen}\n", flush=True)
        return screen

    def install(self, kit, status=0):
        return self.type("sudo sh install.sh --device 1042", status, kit)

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

    def first_install(self):
        """Install"""
        assert "Put sudo" in self.run(f"sh '/{STICK}/first/install.sh' --device 1042", "tech", status=1)
        assert "maker's number" in self.type("sudo sh install.sh", status=1, kit="first")
        assert "Nightround is installed" in self.install("first")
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
        """Other users can send nothing, and cannot read the history"""
        assert self.application("usual.npz", "tech") == "33 dropped"
        assert self.application("usual.npz outcomes", "tech") == "False"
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
        """A sensor fault reaches the screen and the journal"""
        self.see_patients("faulty.npz")
        self.all_are_verified()
        assert '"temp"' in self.type("nightround status", status=2)
        assert "ALERT harm" in self.run("journalctl -u nightround --priority=err")
        self.type("sudo journalctl -u nightround")

    def upgrades(self):
        """Installing again, and upgrading, keep the history and the alarm"""
        for kit, version in [("first", "1.0"), ("upgrade", "1.1")]:
            self.install(kit)
            self.runs_version(version)
            self.all_are_verified()
            assert "harm" in self.status()["alarms"]
        self.type("sudo nightround acknowledge", lines=["Set the thermometer to Celsius"])
        assert self.status()["alarms"] == []
        self.type("sudo systemctl restart nightround")

    def broken_upgrade(self):
        """An upgrade that ruins the history and fails is undone"""
        assert "previous version is running again" in self.install("broken", status=1)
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
        assert "interrupted" in self.install("upgrade")
        self.runs_version("1.1")
        self.all_are_verified()

    def removal(self):
        """Removing keeps the history for the next install, unless told otherwise"""
        self.type("sudo sh /opt/nightround/current/uninstall.sh")
        assert self.leftovers() == ["/etc/nightround", "/var/lib/nightround"]
        assert self.application("usual.npz") == "33 dropped"
        self.install("upgrade")
        self.all_are_verified()
        print(self.run("sh /opt/nightround/current/uninstall.sh --erase-history"))
        assert self.leftovers() == []
        self.run("! grep nightround /etc/passwd /etc/group")

    def leftovers(self):
        found = self.run("find /etc /opt /run /usr /var -name '*nightround*' -prune").split()
        return sorted(path for path in found if not path.startswith("/opt/clinic"))

    STEPS = (
        *(prepare, first_install, first_day, other_users, mending, frozen_daemon, sensor_fault),
        *(upgrades, broken_upgrade, power_cut, removal),
    )


@click.command(help=__doc__)
@click.option("--debian", type=click.Path(path_type=Path), help="Keep the clean Debian here, for next time.")
def rehearse(debian):
    with tempfile.TemporaryDirectory(prefix="nightround-") as scratch:
        work = Path(scratch)
        debian = debian or work / "debian"
        bootstrap(debian)
        device = Device(work / "device", debian)
        make_kits(work, device.root / STICK)
        place_application(device.root / "opt/clinic", device.root / STICK / "first")
        rehearsal = Rehearsal(device)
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
