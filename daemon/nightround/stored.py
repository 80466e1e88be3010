"""The base of every record that the device may store. `audit` shows its fields' descriptions."""

from datetime import date

from pydantic import BaseModel, ConfigDict, Field


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


class Named(Part):
    """A channel or a subgroup: the paper code carries its index, the screen shows its name."""

    index: int = Field(description="Its place in the bundle's list.")
    name: str | int = Field(description="Its name in the bundle.")


def today() -> str:
    """Whole days only, since a time would point to a session."""
    return date.today().isoformat()
