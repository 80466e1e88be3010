"""The table behind each extension point: tasks, metrics, modalities and alarms."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from nightround.errors import NightroundError

Kind = TypeVar("Kind")


class Registry(Generic[Kind]):
    """Classes by their `name`, in the order of registration."""

    def __init__(self, concept: str, *kinds: type[Kind]) -> None:
        self._concept = concept
        self.by_name: dict[str, type[Kind]] = {}
        for kind in kinds:
            self.register(kind)

    def register(self, kind: type[Kind]) -> type[Kind]:
        """Also serves as a class decorator."""
        name = vars(kind)["name"]
        if self.by_name.setdefault(name, kind) is not kind:
            raise ValueError(f"There is already a {self._concept} named {name!r}.")
        return kind

    def __getitem__(self, name: str) -> type[Kind]:
        if name not in self.by_name:
            known = ", ".join(self.by_name)
            raise NightroundError(f"This release has no {self._concept} {name!r}. Use one of: {known}.")
        return self.by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self.by_name

    def __iter__(self) -> Iterator[type[Kind]]:
        return iter(self.by_name.values())
