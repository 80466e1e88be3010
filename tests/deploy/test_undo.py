import pytest

from deploy.installer.undo import Undo
from tests.deploy.chroot import link_busybox


@pytest.fixture(params=["GNU", "BusyBox"])
def tools(request, tmp_path_factory, monkeypatch):
    if request.param == "BusyBox":
        monkeypatch.setenv("PATH", str(link_busybox(tmp_path_factory.mktemp("busybox"))))


def test_restoring_brings_back_the_history_the_files_and_the_link_and_can_be_repeated(tmp_path, tools):
    state, unit, link, added = (tmp_path / name for name in ("state", "unit", "current", "added"))
    state.mkdir()
    (state / "history").write_text("old")
    (state / "history").chmod(0o600)
    unit.write_text("old")
    link.symlink_to("releases/old")
    undo = Undo(tmp_path / "undo", state, [unit, link, added])
    undo.save()
    assert (undo.is_saved, undo.is_half_restored) == (True, False)

    for path in (state / "history", state / "journal", unit, added):
        path.write_text("new")
    link.unlink()
    link.symlink_to("releases/new")
    for _ in range(2):
        undo.restore()
        assert undo.is_half_restored
    undo.discard()

    assert {path.name for path in tmp_path.rglob("*")} == {"state", "history", "unit", "current"}
    assert (state / "history").read_text() == unit.read_text() == "old"
    assert (state / "history").stat().st_mode & 0o777 == 0o600
    assert str(link.readlink()) == "releases/old"
