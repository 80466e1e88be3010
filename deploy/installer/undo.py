"""A copy of everything that an upgrade changes, the history included: a new release may migrate it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import system


@dataclass(frozen=True)
class Undo:
    folder: Path
    state: Path
    files: Sequence[Path]

    @property
    def is_saved(self) -> bool:
        return (self.folder / "complete").exists()

    @property
    def is_half_restored(self) -> bool:
        return self.is_saved and (self.folder / "restoring").exists()

    def save(self) -> None:
        """The daemon must be stopped."""
        self.discard()
        self.folder.mkdir(mode=0o700)
        self.state.mkdir(exist_ok=True)
        system.run("cp", "-a", self.state, self.folder / "state")
        for file in self.files:
            if os.path.lexists(file):
                self._copy_of(file).parent.mkdir(parents=True, exist_ok=True)
                system.run("cp", "-a", file, self._copy_of(file))
        os.sync()
        (self.folder / "complete").touch()
        os.sync()

    def restore(self) -> None:
        """May be repeated, if a power cut interrupts it. Until then the unit does not start."""
        (self.folder / "restoring").touch()
        os.sync()
        system.erase_contents(self.state)
        system.run("cp", "-a", f"{self.folder / 'state'}/.", self.state)
        for file in self.files:
            file.unlink(missing_ok=True)
            if os.path.lexists(saved := self._copy_of(file)):
                system.run("cp", "-a", saved, file)
        os.sync()

    def discard(self) -> None:
        (self.folder / "complete").unlink(missing_ok=True)
        system.erase_contents(self.folder)
        system.remove(self.folder)

    def _copy_of(self, file: Path) -> Path:
        return self.folder / "files" / file.relative_to("/")
