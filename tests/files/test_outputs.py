"""No output costs the user a file, shows more than its study does, or leaves a draft behind."""

import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import triplet_pald as tp
from triplet_pald.cli import main
from triplet_pald.disk.atomic_write import atomic_write, write_files
from triplet_pald.files import unpacking


@pytest.fixture(params=["Linux", "other systems"])
def system(request, monkeypatch):
    if request.param != "Linux":
        for name in ("O_TMPFILE", "setxattr", "getxattr"):
            monkeypatch.delattr(os, name, raising=False)


def write(path, content, **options):
    with atomic_write(path, **options) as stream:
        stream.write(content)


def test_only_our_own_unchanged_output_is_replaced(system, tmp_path):
    path = tmp_path / "out.csv"
    write(path, b"first")
    write(path, b"second")
    path.write_bytes(b"edited")
    with pytest.raises(tp.TripletPaldError, match="--force"):
        write(path, b"third")
    assert path.read_bytes() == b"edited"
    write(path, b"third", force=True)
    kept = path.rename(tmp_path / "kept.csv")
    with pytest.raises(tp.TripletPaldError, match="--force"):
        write(kept, b"fourth")
    assert {path.name for path in tmp_path.iterdir()} <= {"kept.csv", ".triplet-pald-files"}


@pytest.mark.parametrize("present", [b"", b"same"])
def test_a_file_is_replaced_where_nothing_is_lost(system, saved, present):
    write(path := saved(present), b"same")
    assert path.read_bytes() == b"same"


def test_a_failure_leaves_the_old_file(system, tmp_path):
    write(path := tmp_path / "out.csv", b"old")
    with pytest.raises(KeyError), atomic_write(path) as stream:
        stream.write(b"half")
        raise KeyError
    assert path.read_bytes() == b"old" and not list(tmp_path.glob("*.part"))


def test_a_folder_that_the_first_release_saved_is_known(saved, tmp_path):
    def save(name):
        write_files(tmp_path, {name: lambda stream: stream.write(b"new")})

    items, summary = saved("old", "items.csv"), saved("old", "summary.txt")
    listed = saved("items.csv\nsummary.txt", ".triplet-pald-files").stat().st_mtime
    os.utime(summary, (listed + 60, listed + 60))
    save("items.csv")
    with pytest.raises(tp.TripletPaldError, match="--force"):
        save("summary.txt")
    assert (items.read_text(), summary.read_text()) == ("new", "old")


@pytest.fixture
def study(tmp_path):
    with tp.Study(tmp_path / "s.db") as study:
        study.add_items(list("abcdef"))
        study.collect(tp.by_vectors([0, 1, 3, 10, 12, 15]))
        study.collect(
            lambda anchor, left, right: min(left, right), budget=60, strategy="random", source="first"
        )
        yield study


COMMANDS = [
    ("export s.db out.csv", "out.csv"),
    ("export s.db out.zip", "out.zip"),
    ("raters s.db --source first --out out.csv", "out.csv"),
    ("compare s.db vectors vectors --out out.svg", "out.svg"),
    ("analyze s.db --source vectors --picture svg --out .", "items.csv"),
]


@pytest.mark.parametrize(("command", "name"), COMMANDS)
def test_commands_spare_the_users_file_and_keep_a_study_private(study, saved, monkeypatch, command, name):
    path = saved("mine", name)
    monkeypatch.chdir(path.parent)
    study.database.path.chmod(0o600)
    refused = CliRunner().invoke(main, command)
    assert (refused.exit_code, path.read_text()) == (2, "mine") and "--force" in refused.stderr
    assert CliRunner().invoke(main, f"{command} --force").exit_code == 0
    assert path.stat().st_mode & 0o777 == 0o600
    assert CliRunner().invoke(main, command).exit_code == 0


def is_locked_by_this_process(path):
    probe = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    return (
        b"BlockingIOError" in subprocess.run([sys.executable, "-c", probe, path], capture_output=True).stderr
    )


def test_nothing_opens_or_replaces_a_live_study(study, saved, tmp_path):
    parts = [tmp_path / name for name in ("s.db", "s.db-wal", "s.db-shm")]
    for number, part in enumerate(parts):
        (hard := tmp_path / f"hard{number}.csv").hardlink_to(part)
        (soft := tmp_path / f"soft{number}.png").symlink_to(part)
        for path in (part, hard, soft):
            for call in (
                tp.read_triplets,
                tp.read_points,
                study.add_items,
                lambda p: study.add_items({"x": p}),
            ):
                with pytest.raises(tp.TripletPaldError, match="study's database"):
                    call(path)
            with pytest.raises(tp.TripletPaldError, match="never replaced"):
                write(path, b"lost", force=True)
    saved("anchor,winner,loser\na,b,c\n")
    assert study.import_answers(tmp_path).added == 1
    assert is_locked_by_this_process(parts[0]) and is_locked_by_this_process(parts[2])


def test_a_closed_study_is_not_replaced_either(tmp_path):
    tp.Study(tmp_path / "s.db").close()
    for name in ("s.db", "s.db-wal"):
        with pytest.raises(tp.TripletPaldError, match="never replaced"):
            write(tmp_path / name, b"lost", force=True)


def test_a_table_that_shrinks_while_it_is_read_is_an_error(saved, monkeypatch):
    path = saved("anchor,winner,loser\n" + "cat,dog,eel\n" * 1_000_000)
    read = unpacking.read_plain
    monkeypatch.setattr(unpacking, "read_plain", lambda file: os.truncate(path, 4096) or read(file))
    with pytest.raises(tp.TripletPaldError, match="changed while it was being read"):
        tp.read_triplets(path)


_STALL = """
import os, sys, time
from triplet_pald.disk.atomic_write import atomic_path, atomic_write, write_files

def stall(stream=None):
    if stream:
        stream.write(b"private")
        stream.flush()
    print(flush=True)
    time.sleep(60)
"""
_WRITERS = {
    "file": "with atomic_write('out.csv') as stream: stall(stream)",
    "named draft": "del os.O_TMPFILE\nwith atomic_write('out.csv') as stream: stall(stream)",
    "folder": "write_files('.', {'a': lambda stream: stream.write(b'private'), 'b': stall})",
    "database": "with atomic_path('copy.db') as draft: stall(draft.open('wb'))",
    "workbook": "import xlsxwriter, triplet_pald as tp\nxlsxwriter.Workbook.close = lambda *_: stall()\n"
    "tp.write_triplets(tp.Triplets.of('abc', [0], 1, 2, 0), 'out.xlsx')",
}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("writer", _WRITERS)
def test_a_killed_process_leaves_no_draft(tmp_path, writer, ending):
    command, environment = (
        [sys.executable, "-c", _STALL + _WRITERS[writer]],
        os.environ | {"TMPDIR": str(tmp_path)},
    )
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(ending)
        # The output ends only when the process that clears up after SIGKILL has ended too.
        process.stdout.read()
    assert process.returncode == -ending
    assert not list(tmp_path.iterdir())
