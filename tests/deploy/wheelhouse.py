import platform
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

from deploy import make_kit, wheels

HERE = wheels.Target(platform.machine(), "{}.{}".format(*sys.version_info))


def write_wheel(folder, name, version, needs=(), tag="py3-none-any", files=None):
    """A valid wheel, with no code in it but `files`."""
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}\nLicense-Expression: MIT\n"
    metadata += "Author-email: Zoë Author <zoe@example.org>\n"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{info}/METADATA", metadata + "".join(f"Requires-Dist: {each}\n" for each in needs))
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")
        for file, content in (files or {}).items():
            archive.writestr(file, content)
    return path


def installed_files(module, *patterns):
    origin = Path(find_spec(module).origin)
    top = origin.parents[1] if origin.name == "__init__.py" else origin.parent
    paths = [path for pattern in patterns for path in origin.parent.glob(pattern)]
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in paths}


def write_kit(folder, bundle, keys, target=HERE):
    """A kit for this machine. Its wheels hold only what checks signatures, so it needs no package index."""
    ours = installed_files("nightround", "__init__.py", "errors.py", "signing.py")
    needs = ["pynacl>=1.5", "pip", "colorama; os_name == 'nt'"]
    place = folder / "wheels"
    paths = [
        write_wheel(place, "nightround", "0.2.0", needs, files=ours),
        write_wheel(place, "pynacl", "1.6", ["cffi"], files=installed_files("nacl", "**/*.py", "*.so")),
        write_wheel(place, "cffi", "2.0", files=installed_files("_cffi_backend", "_cffi_backend*.so")),
        write_wheel(place, "pip", "25.0"),
    ]
    gathered = list(map(wheels.Wheel.read, paths))
    make_kit.complete(folder, gathered, bundle, target, keys, "Acme", applications=["clinic"], operators=[])
    return folder
