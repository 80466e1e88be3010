"""The one reader of TOML files: recipes and the daemon's settings."""

import tomllib
from pathlib import Path
from typing import Any

from nightround.errors import NightroundError

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise NightroundError(f"{path} is too large to be the TOML file that is needed. Check the path.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise NightroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise NightroundError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise NightroundError(
            f'{path} is not valid TOML: {error}. Put text in straight quotation marks ("), '
            "write / between folders, numbers as 0.05, and true or false in lower case."
        ) from None
