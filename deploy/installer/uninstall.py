"""Removes Nightround. The history stays unless told otherwise, and with it its owner, settings and key."""

import shutil

from . import system
from .undo import Undo


def uninstall(erase_history: bool) -> None:
    state = system.state_folder()
    system.stop()
    system.disable()
    Undo(system.UNDO, state, []).discard()
    for path in (*system.SYSTEM_FILES.values(), system.COMMAND, system.SOCKETS, system.HOME):
        system.remove(path)
    system.succeeds("rmdir", system.SYSTEM_FILES["bundle.conf"].parent)  # unless it holds local changes
    system.run("systemctl", "daemon-reload")
    system.succeeds("systemctl", "reset-failed", *system.UNITS)
    if not erase_history:
        print(
            f"Nightround is removed. Its history stays in {state}, and a new install will carry on from it."
        )
        return
    system.remove(system.SETTINGS.parent)
    system.remove(system.LOG)
    remove_user, remove_group = (
        ("userdel", "groupdel") if shutil.which("userdel") else ("deluser", "delgroup")
    )
    system.succeeds(remove_user, system.USER)
    for group in (system.USER, system.APPLICATION_GROUP, system.OPERATOR_GROUP):
        system.succeeds(remove_group, group)
    system.erase_contents(system.STATE.resolve())
    system.succeeds("rmdir", system.STATE)
    if state == system.STATE.resolve():
        print("Nightround is removed, and its history erased.")
    else:  # a folder of the maker's choosing may hold more than our files
        print(f"Nightround is removed. Its settings had moved the history to {state}: erase that yourself.")
