import errno
import os
import stat
from types import SimpleNamespace

import pytest

from ofal_sklearn import atomic
from ofal_sklearn.atomic import remove_drafts, replacing, write_text


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def pretend(platform, monkeypatch):
    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform=platform))


def test_the_old_file_is_there_until_the_new_one_is_whole(path):
    with replacing(path) as file:
        file.write(b"new\r\n")
        file.flush()
        assert path.read_text() == "old"
    assert path.read_bytes() == b"new\r\n"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_full_disk_leaves_the_old_file_and_no_other(call, path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, call, full)
    with pytest.raises(OSError, match="No space left on device.*out.csv'"):
        write_text(path, "new")
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_errors_name_the_file_that_they_are_about(path):
    with pytest.raises(FileNotFoundError, match="nowhere/out.csv'"):
        write_text(path.parent / "nowhere" / "out.csv", "new")
    with pytest.raises(FileNotFoundError, match="photo.png"), replacing(path):
        path.with_name("photo.png").read_bytes()
    with pytest.raises(IsADirectoryError):
        write_text(path.parent, "new")


def test_a_link_stays_a_link_and_a_private_file_private(path):
    link = path.with_name("link.csv")
    link.symlink_to(path)
    path.chmod(0o600)
    with replacing(link) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert link.is_symlink()
    assert path.read_text() == "new"


def test_a_read_only_file_is_kept(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to anything
    with pytest.raises(PermissionError, match="read-only.*out.csv"):
        write_text(path, "new")
    assert path.read_text() == "old"


def test_a_pipe_is_written_straight():
    reader, writer = os.pipe()
    write_text(f"/dev/fd/{writer}", "new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)
    os.close(writer)


def test_windows_waits_for_a_reader_but_not_for_ever(path, monkeypatch):
    replace, readers = os.replace, [1, 2, 3]

    def replace_unless_open(draft, target):
        if readers:
            raise PermissionError(errno.EACCES, "Access is denied", str(draft))
        replace(draft, target)

    pretend("win32", monkeypatch)
    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(atomic.time, "sleep", lambda _: readers.pop())
    write_text(path, "new")
    assert path.read_text() == "new"
    readers.extend(range(1_000))
    with pytest.raises(PermissionError, match="out.csv'"):
        write_text(path, "newer")
    assert path.read_text() == "new"


def test_macos_empties_the_drives_cache_before_and_after_renaming(path, monkeypatch):
    fcntl, seen = pytest.importorskip("fcntl"), []
    pretend("darwin", monkeypatch)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, call: seen.append((call, path.read_text())))
    write_text(path, "new")
    assert seen == [(51, "old"), (51, "new")]


def test_only_this_files_drafts_are_removed(path):
    own, other = (path.with_name(f".{name}.0123abcd.draft") for name in ("out.csv", "other.csv"))
    own.touch()
    other.touch()
    remove_drafts(path)
    assert set(path.parent.iterdir()) == {path, other}
