"""The ML engineer's side of Nightround. docs/python-api.md describes these functions.

Each is imported when it is first used, so that a replay does not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nightround.errors import NightroundError, missing_extra

__all__ = ["NightroundError", "build", "generalize", "init", "replay", "stress", "sudo"]

_HOMES = {
    "build": "building.api",
    "generalize": "generalization.api",
    "init": "drafting",
    "replay": "replaying.api",
    "stress": "stressing.api",
    "sudo": "sudo_analysis.api",
}

if TYPE_CHECKING:
    from nightround_models.building.api import build
    from nightround_models.drafting import init
    from nightround_models.generalization.api import generalize
    from nightround_models.replaying.api import replay
    from nightround_models.stressing.api import stress
    from nightround_models.sudo_analysis.api import sudo
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(missing_extra(f"`{name}`", error, "models"), name=error.name) from error

    def __dir__():
        return __all__
