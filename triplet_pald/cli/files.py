"""Commands that bring answers in and take them out."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from triplet_pald.cli.options import name_option, study_argument
from triplet_pald.cli.reading import plain_warnings, reading_options
from triplet_pald.errors import InputError, StoreError


@click.command("import")
@study_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@name_option
@reading_options
def import_answers(location: str, files: tuple[str, ...], name: str | None, **options: Any) -> None:
    """Add the new answers in files, folders or archives to a study, which is created if need be."""
    from triplet_pald.formats.accounts import ReadOptions
    from triplet_pald.formats.containers import TABLE_SUFFIXES
    from triplet_pald.study.importing import import_readings, read_for_import
    from triplet_pald.study.stored import StoredStudy

    if Path(location).suffix.lower() in (*TABLE_SUFFIXES, ".gz", ".zip"):
        raise InputError(
            f"The study comes first, and {location} looks like a table: import study.db {location}"
        )
    # The files are read first, so that a bad one leaves no empty study behind.
    known: list[str] = []
    with suppress(StoreError), StoredStudy(location, name, create=False) as study:
        known = study.all_item_ids()
    settings = ReadOptions.of(options)
    with plain_warnings():
        parts = read_for_import(list(files), settings, known)
    with StoredStudy(location, name) as study:
        report = import_readings(study.database, study.id, parts, settings.overlap)
    for columns in dict.fromkeys(
        ", ".join(map("=".join, a.columns.items())) for a in report.accounts if a.columns
    ):
        click.echo(f"Columns: {columns}")
    click.echo(report)


@click.command("imports")
@study_argument
@name_option
def list_imports(location: str, name: str | None) -> None:
    """List a study's imports."""
    from triplet_pald.study.stored import StoredStudy

    with StoredStudy(location, name, create=False) as study:
        lines = [
            f"{i.number:>4}  {i.at:%Y-%m-%d %H:%M} UTC  {i.triplets:>10,} triplets  {i.label}"
            for i in study.imports
        ]
    click.echo("\n".join(lines) or "The study has no imports.")


@click.command("undo-import")
@study_argument
@click.argument("number", type=int, required=False)
@name_option
def undo_import(location: str, number: int | None, name: str | None) -> None:
    """Take back an import, by default the last."""
    from triplet_pald.study.stored import StoredStudy

    with StoredStudy(location, name, create=False) as study:
        undone = study.undo_import(number)
    click.echo(
        f"Took back import {undone.number}: the {undone.triplets:,} triplets that only {undone.label} had."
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
def export(location: str, file: str, name: str | None, pseudonyms: bool | None) -> None:
    """Write a study's answers as a table, or the whole study as an archive.

    FILE ends in .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .npy, which .gz or .zip may follow. A plain
    .zip is an archive, with the items and their media.
    """
    from triplet_pald.study.stored import StoredStudy

    with StoredStudy(location, name, create=False) as study:
        click.echo(f"Wrote {study.export(file, pseudonyms=pseudonyms):,} triplets to {file}.")


COMMANDS: list[click.Command] = [import_answers, list_imports, undo_import, export]
