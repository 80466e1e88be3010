"""What the rehearsal carries to its device: real kits, and a clinical application."""

import io
import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np

from deploy import CHECKOUT
from deploy.keys import MakerKeys
from tests.support import bundles

RELEASE_0_1_0 = "6c5cc87"
OLD_BUNDLE = CHECKOUT / "tests/formats/1/bundle"
DATABASE = "/var/lib/nightround/nightround.db"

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
    """Returns the fingerprint of the maker's first key."""

    def make(name, source, bundle, *options):
        paths = ":".join(str(source / each) for each in ("client", "daemon"))
        command = [
            sys.executable,
            "-m",
            "deploy.make_kit",
            bundle,
            "--out",
            stick / name,
            "--application=clinic",
        ]
        subprocess.run([*command, *options], cwd=source, env=os.environ | {"PYTHONPATH": paths}, check=True)

    def release(name, version, keys):
        project = source / "pyproject.toml"
        project.write_text(re.sub(r"(?m)^version = .*", f'version = "{version}"', project.read_text()))
        make(name, source, bundle, "--keys", keys.folder)

    archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE_0_1_0], cwd=CHECKOUT)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(work / "0.1.0")
    make("0.1.0", work / "0.1.0", OLD_BUNDLE)

    bundle, source = bundles.build(work / "office").folder, work / "source"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "dist"))
    keys = MakerKeys.open(work / "keys")
    fingerprint = keys.fingerprint
    make("signed", source, OLD_BUNDLE, "--keys", keys.folder)
    release("first", "1.0", keys)
    release("foreign", "1.1", MakerKeys.open(work / "other-keys"))
    keys.add()
    release("upgrade", "1.1", keys)
    (source / "daemon/nightround/cli/run.py").write_text(RUINOUS_RELEASE)
    release("broken", "1.2", keys)
    return fingerprint


def place_application(folder, kit):
    """With its own numpy and the client's own wheel, as a maker's application would have."""
    for wheel in (*kit.glob("client/*.whl"), *kit.glob("wheels/numpy-*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    (folder / "application.py").write_text(APPLICATION)
    x, y = bundles.patients(33, seed=5)
    for name, inputs in [("usual", x), ("faulty", bundles.in_fahrenheit(bundles.patients(220, seed=6)[0]))]:
        np.savez(folder / name, x=inputs, output=bundles.certified_output(inputs), y=y)
