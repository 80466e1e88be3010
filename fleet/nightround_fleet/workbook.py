"""An Excel workbook's sheets as CSV, so that one reader finds the header and checks the rows of both."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from nightround.errors import NightroundError, cannot_read

MAX_UNPACKED_BYTES = 64 * 2**20  # about 200,000 visits
MAX_CELLS = 5_000_000


def sheets_as_csv(path: Path) -> Iterator[tuple[str, io.BytesIO]]:
    """The title and text of each sheet that is not empty. Row numbers become line numbers."""
    for sheet in _open(path).worksheets:
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise NightroundError(f'{path} has a sheet of over {MAX_CELLS:,} cells. Save it as "CSV UTF-8".')
        rows = [list(map(_text, row)) for row in sheet.iter_rows(min_row=1, min_col=1, values_only=True)]
        for merged in sheet.merged_cells.ranges:  # a date or a site that stands for several rows
            column = merged.min_col - 1
            for row in rows[merged.min_row : merged.max_row]:
                row[column] = rows[merged.min_row - 1][column]
        if any(map(any, rows)):
            text = io.StringIO()
            csv.writer(text).writerows(rows)
            yield sheet.title, io.BytesIO(text.getvalue().encode())


def _open(path: Path) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise NightroundError(f'{path} is too large a workbook. Save its sheet as "CSV UTF-8".')
        with warnings.catch_warnings(
            action="ignore"
        ):  # about styles and validation, which do not matter here
            return openpyxl.load_workbook(path, data_only=True)
    except OSError as error:
        raise cannot_read(path, error) from None
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, TypeError):
        raise NightroundError(
            f"{path} is damaged, has a password, or is no Excel workbook. Save it again."
        ) from None


def _text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    return "" if value is None else " ".join(str(value).split())
