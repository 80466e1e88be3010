"""The daemon's settings: a TOML file, with the command line's options laid over it."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from nightround.errors import NightroundError, invalid_key
from nightround.report.code import MAX_DEVICE
from nightround.signing import PINNED_KEY
from nightround.toml_file import read_toml

INSTALLED_SETTINGS = Path("/etc/nightround/nightround.toml")
PATHS = ("bundle", "state", "socket", "maker_key")
HOUR = 3600.0


class Settings(BaseModel):
    """Durations are in seconds of running time. docs/formats/state.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    bundle: Path | None = None
    maker_key: Path | None = None
    state: Path = Path("/var/lib/nightround")
    socket: Path = Path("/run/nightround/app.sock")
    device: int = Field(0, ge=0, le=MAX_DEVICE)
    application_group: str | None = None
    operator_group: str | None = None
    idle_after: float = Field(10, ge=0)
    memory_budget_mb: float = Field(256, gt=0)
    public_data: bool = False
    worker_nice: int = Field(10, ge=0, le=19)
    worker_timeout: float = Field(300, gt=0)
    shutdown_within: float = Field(10, ge=0)
    never_idle_after: float = Field(12 * HOUR, gt=0)
    silent_after: float = Field(7 * 24 * HOUR, gt=0)

    @field_validator("*", mode="before")
    @classmethod
    def _not_by_accident(cls, value: object, info: ValidationInfo) -> object:
        """Left to itself, pydantic reads true as 1, and an empty path as the current folder."""
        if value == "" or (isinstance(value, bool) and info.field_name != "public_data"):
            raise PydanticCustomError("accident", "Give it a value of its own kind, or leave the line out")
        return value

    @field_validator(*PATHS)
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()


def load_settings(file: Path | None = None, **options: object) -> Settings:
    """Read `file`, or else the installed file if there is one. Options that are not None win."""
    if file is None and INSTALLED_SETTINGS.exists():
        file = INSTALLED_SETTINGS
    given = {key: value for key, value in options.items() if value is not None}
    try:
        return Settings.model_validate((_read(file) if file else {}) | given)
    except ValidationError as error:
        problem = error.errors()[0]
        source = "the command line" if problem["loc"][0] in given else file
        raise NightroundError(
            f"In {source}, {invalid_key(problem, 'a setting', Settings.model_fields)}"
        ) from None


def _read(file: Path) -> dict[str, object]:
    values = read_toml(file)
    if (file.parent / PINNED_KEY).exists():
        values.setdefault("maker_key", PINNED_KEY)
    for key in PATHS:
        if values.get(key) and isinstance(values[key], str):
            values[key] = file.parent / Path(values[key]).expanduser()
    return values
