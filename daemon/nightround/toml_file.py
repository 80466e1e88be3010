"""The one reader of TOML files: recipes and the daemon's settings."""

import re
import tomllib
from pathlib import Path
from typing import Any

from nightround.errors import NightroundError, cannot_read

MAX_BYTES = 1 << 20
ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]")
STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)""")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise NightroundError(f"{path} is too large to be the TOML file that is needed. Check the path.")
        return _parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise cannot_read(path, error) from None
    except UnicodeDecodeError:
        raise NightroundError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise NightroundError(
            f'{path} is not valid TOML: {error}. Put text in straight quotation marks ("), '
            "write / between folders, numbers as 0.05, and true or false in lower case."
        ) from None


def _parse(text: str) -> dict[str, Any]:
    """Text pasted from a web page or a word processor has no-break spaces between its keys and values."""
    pieces = STRING_OR_COMMENT.split(text)
    pieces[::2] = [ODD_SPACE.sub(" ", piece) for piece in pieces[::2]]
    return tomllib.loads("".join(pieces))
