"""An empty throwaway root, which shows all that the installer touches."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from deploy.installer import system

PYTHON = "python{}.{}".format(*sys.version_info)
UNSHARE = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--fork"]
ENTER = """
set -e
cd "$1"
mount --bind -o ro /usr usr
mount --bind -o ro "$2" python
mount --bind /dev/null dev/null
exec chroot . env -i PATH="/stand-ins:$3" PYTHON="/python/bin/$4" LD_LIBRARY_PATH=/python/lib sh -c "$5"
"""


def link_busybox(folder):
    """Fills a folder with BusyBox's tools."""
    if not (busybox := shutil.which("busybox")):
        pytest.skip("BusyBox is not installed")
    folder.mkdir(exist_ok=True)
    for name in subprocess.check_output([busybox, "--list"], text=True).split():
        (folder / name).symlink_to(busybox)
    return folder


class Chroot:
    def __init__(self, folder, kit):
        if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
            pytest.skip("this system allows no user namespaces")
        if not Path("/bin").is_symlink():
            pytest.skip("this system keeps programs outside /usr")
        self.folder, self.tools = folder, "/usr/bin"
        for name in (
            "usr",
            "python",
            "dev",
            "etc",
            "opt",
            "tmp",
            "var/lib",
            "run/systemd/system",
            "stand-ins",
        ):
            (folder / name).mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (folder / name).symlink_to(f"usr/{name}")
        (folder / "dev/null").touch()
        self.stand_in("systemctl", "echo systemd 252")
        self.kit = shutil.copytree(kit, folder / "media/kit")

    def __truediv__(self, path):
        return self.folder / str(path).lstrip("/")

    def stand_in(self, program, script):
        (self / "stand-ins" / program).write_text(f"#!/bin/sh\n{script}\n")
        (self / "stand-ins" / program).chmod(0o755)

    def use_busybox(self):
        link_busybox(self / "busybox")
        self.tools = "/busybox"

    def pretend_installed(self, kit):
        """As much of a release as checks the next kit."""
        release = shutil.copytree(kit, self / system.CURRENT)
        for wheel in release.glob("wheels/*"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(release)
        (release / "venv/bin").mkdir(parents=True)
        (release / "venv/bin/python").symlink_to(f"/python/bin/{PYTHON}")
        (self / system.SETTINGS).parent.mkdir()
        shutil.copy(max(kit.glob("keys/*.pem")), self / system.PINNED_KEY)
        shutil.copy(kit / "kit.json", self / system.INSTALLED_LABEL)

    def run(self, script):
        """The exit status, what the script said, and whether anything but the stick has changed."""
        before = self._contents()
        arguments = [self.folder, sys.base_prefix, self.tools, PYTHON, f"cd /media/kit; {script}"]
        command = [*UNSHARE, "sh", "-c", ENTER, "-", *arguments]
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return result.returncode, result.stdout.decode(errors="replace"), self._contents() != before

    def _contents(self):
        tops = [path for path in self.folder.iterdir() if path.name not in ("media", "dev")]
        below = [path for top in tops if not top.is_symlink() for path in top.rglob("*")]
        return set(tops), {path: path.lstat().st_ctime_ns for path in below}
