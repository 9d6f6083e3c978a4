"""Commands that bring answers in and take them out, and that back a study up."""

from pathlib import Path
from typing import Any

import click

import triplet_pald as tp
from triplet_pald.cli.options import force_option, name_option, study_argument
from triplet_pald.cli.reading_options import plain_warnings, reading_options
from triplet_pald.errors import InputError
from triplet_pald.wording import counted


@click.command("import")
@study_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@name_option
@reading_options
def import_answers(location: str, files: tuple[str, ...], name: str | None, **options: Any) -> None:
    """Add the new answers in files, folders or archives to a study, which is created if need be."""
    from triplet_pald.files.formats import TABLE_SUFFIXES
    from triplet_pald.study import import_into

    if Path(location).suffix.lower() in (*TABLE_SUFFIXES, ".gz", ".zip"):
        raise InputError(
            f"The study comes first, and {location} looks like a table: import study.db {location}"
        )
    with plain_warnings():
        report = import_into(location, list(files), name=name, **options)
    click.echo(report)


@click.command("imports")
@study_argument
@name_option
def list_imports(location: str, name: str | None) -> None:
    """List a study's imports."""
    with tp.Study(location, name, create=False) as study:
        lines = [
            f"{i.number:>4}  {i.at:%Y-%m-%d %H:%M} UTC  {i.answers:>10,} answers  {i.label}"
            for i in study.imports
        ]
    click.echo("\n".join(lines) or "The study has no imports.")


@click.command("undo-import")
@study_argument
@click.argument("number", type=int, required=False)
@name_option
def undo_import(location: str, number: int | None, name: str | None) -> None:
    """Take back an import, by default the last."""
    with tp.Study(location, name, create=False) as study:
        undone = study.undo_import(number)
    click.echo(
        f"Took back import {undone.number}: the {undone.answers:,} answers that only {undone.label} had."
    )


@click.command()
@study_argument
@click.argument("file")
@name_option
@click.option(
    "--pseudonyms/--source-names",
    default=None,
    help="How people are named. By default an archive has pseudonyms, and a table the study's source names.",
)
@force_option
def export(location: str, file: str, name: str | None, pseudonyms: bool | None, force: bool) -> None:
    """Write a study's answers as a table, or the whole study as an archive.

    FILE ends in .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .npy, which .gz or .zip may follow. A plain
    .zip is an archive, with the items and their media.
    """
    from triplet_pald.operations import exporting

    with tp.Study(location, name, create=False) as study:
        written = exporting.export(study.database, study.id, study.name, file, pseudonyms, force)
    rows = "" if written.answers == written.triplets else f", as {counted(written.triplets, 'triplet')}"
    click.echo(f"Wrote {counted(written.answers, 'answer')} to {file}{rows}.")


@click.command()
@study_argument
@click.argument("file")
@force_option
def backup(location: str, file: str, force: bool) -> None:
    """Copy the whole database, as of one moment, to a new SQLite file."""
    from triplet_pald.study import back_up

    back_up(location, file, force=force)
    click.echo(f"Wrote {file}. It holds platform ids, so keep it private.")


@click.command()
@study_argument
@click.argument("file", metavar="BACKUP")
def restore(location: str, file: str) -> None:
    """Put a backup in the place of a study's database, which must not be in use.

    The file that is replaced is kept beside it, with its log. A PostgreSQL database must be empty. To undo an
    exclusion, use `exclude --undo`.
    """
    from triplet_pald.study import restore_backup

    kept = restore_backup(location, file)
    click.echo(f"Restored the study from {file}. Anyone who was erased since then must be erased again.")
    if kept:
        click.echo(f"What it replaced is kept as {kept}. Delete that when you no longer need it.")


COMMANDS: list[click.Command] = [import_answers, list_imports, undo_import, export, backup, restore]
