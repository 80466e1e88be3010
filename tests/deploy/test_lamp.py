"""The example that shows the level between visits, with a real daemon and folders in the form of LEDs."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from deploy import CHECKOUT
from tests.support import bundles
from tests.support.daemon import Daemon, wait_until

COLOURS = ("GREEN", "AMBER", "RED")


def test_the_lamp_follows_the_level_and_goes_dark_without_the_daemon(bundle, tmp_path):
    for colour in COLOURS:
        (tmp_path / colour).mkdir()
        (tmp_path / colour / "max_brightness").write_text("255\n")
    environment = {name: str(tmp_path / name) for name in (*COLOURS, "LEVEL_FILE")}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def shows(level, *lit):
        def shown():
            lights = [
                light.parent.name for light in tmp_path.glob("*/brightness") if light.read_text() == "255\n"
            ]
            return [file.read_text().strip() for file in tmp_path.glob("LEVEL_FILE")] + lights

        wait_until(lambda: shown() == [level, *lit])

    usual = bundles.patients(22)[0]
    faulty = bundles.in_fahrenheit(bundles.patients(220, seed=6)[0])
    with Daemon(bundle.folder, tmp_path) as daemon:
        command = ["sh", CHECKOUT / "systemd/examples/lamp.sh", "--state", daemon.state]
        lamp = subprocess.Popen(command, env=os.environ | environment, process_group=0)
        try:
            shows("UNKNOWN")
            daemon.send(usual, bundles.certified_output(usual))
            shows("OK", "GREEN")
            daemon.stop()
            shows("UNKNOWN")
            daemon.start().send(faulty, bundles.certified_output(faulty))
            shows("ALERT", "RED")
        finally:
            os.killpg(lamp.pid, signal.SIGKILL)
            lamp.wait()
