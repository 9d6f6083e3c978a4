"""Commands that judge a study and its raters, and that rehearse one."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import triplet_pald as tp
from triplet_pald.cli.options import (
    force_option,
    json_option,
    name_option,
    seed_option,
    sources_option,
    study_argument,
)
from triplet_pald.disk.atomic_write import DEFAULT_MODE, atomic_write, check_output, mode_of_outputs
from triplet_pald.disk.local_paths import names_without_folders, without_folders
from triplet_pald.errors import InputError
from triplet_pald.files.output.result_folder import PICTURE_FORMATS
from triplet_pald.wording import printable


@click.command()
@study_argument
@click.option(
    "--level",
    type=float,
    help="The expected agreement of the groups with the truth to aim at.  [default: 0.9]",
)
@click.option("--answers-per-participant", type=int, help="[default: the survey's, or as so far]")
@click.option("--cost-per-participant", type=float, help="[default: the survey's]")
@click.option("--cost-per-answer", type=float)
@sources_option
@name_option
@seed_option
@json_option
def status(location: str, name: str | None, as_json: bool, **options: Any) -> None:
    """Say how settled the result of STUDY is, and how many more answers it needs."""
    from triplet_pald.operations.analysing import unpooled_sources

    options = {key: value for key, value in options.items() if value not in (None, ())}
    with tp.Study(location, name, create=False) as study:
        groups = [] if "sources" in options else unpooled_sources(study)
        if not groups:
            found = study.status(**options)
            click.echo(json.dumps(found._asdict()) if as_json else found.summary())
            return
        by_group = {}
        for group in groups:
            try:
                by_group[group] = study.status(**options, sources=group)
            except InputError as error:
                click.echo(f"{printable(group)}: {error}", err=True)
    if as_json:
        click.echo(json.dumps({group: each._asdict() for group, each in by_group.items()}))
    else:
        click.echo("\n\n".join(f"{printable(group)}: {each.summary()}" for group, each in by_group.items()))


@click.command()
@study_argument
@click.option("--out", metavar="FILE", help="Write the table here.")
@sources_option
@name_option
@seed_option
@force_option
def raters(
    location: str, out: str | None, force: bool, sources: tuple[str, ...], name: str | None, seed: int
) -> None:
    """List the sources of STUDY with their reliability and flags."""
    from triplet_pald.files.output.writing import write_table

    with tp.Study(location, name, create=False) as study:
        table = study.analyze(sources=sources or None, seed=seed).raters.reset_index()
        mode = mode_of_outputs(study.database.path)
    if out:
        table["source"] = table["source"].map(names_without_folders(table["source"]))
        write_table(table, out, force=force, mode=mode)
    else:
        shown = table.astype({"camp": "Float64"}).astype({"camp": float}).dropna(axis=1, how="all")
        shown = shown.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
        click.echo(shown.to_string(index=False, na_rep="", float_format="{:.2g}".format))


@click.command()
@study_argument
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--reason", help="Why. It is kept with the study.")
@click.option("--undo", is_flag=True, help="Restore the sources.")
@name_option
def exclude(
    location: str, sources: tuple[str, ...], reason: str | None, undo: bool, name: str | None
) -> None:
    """Leave sources out of the analyses of STUDY. Their answers stay stored."""
    if not undo and not reason:
        raise InputError("Give --reason. It is kept with the study.")
    with tp.Study(location, name, create=False) as study:
        if unknown := set(sources) - {source.name for source in study.sources}:
            raise InputError(f"The study has no source named {min(unknown)!r}. `raters` lists them.")
        for source in sources:
            if undo:
                study.restore(source)
                click.echo(f"Restored {source}.", err=True)
            else:
                study.exclude(source, reason or "")
                click.echo(f"Excluded {source}.", err=True)


@click.command()
@study_argument
@click.argument("first")
@click.argument("second")
@click.option("--out", metavar="PICTURE", help="Draw both in one network, as PNG, SVG or PDF.")
@name_option
@seed_option
@force_option
def compare(
    location: str, first: str, second: str, out: str | None, force: bool, name: str | None, seed: int
) -> None:
    """Compare the results of two sources of STUDY.

    Each may be 'people', 'functions', or names joined by commas.
    """
    if out:
        check_picture(out, force)
    with tp.Study(location, name, create=False) as study:
        known = {source.name for source in study.sources}
        one, other = (
            study.analyze(sources=given if given in known else given.split(","), seed=seed)
            for given in (first, second)
        )
        comparison = one.compare(other)
        click.echo(comparison.summary())
        if out:
            titles = (without_folders(first), without_folders(second))
            save_picture(
                lambda: comparison.plot(titles=titles), out, force, mode_of_outputs(study.database.path)
            )


@click.command()
@click.option("--items", type=int, help="How many items the study will have.")
@click.option("--groups", type=int, help="How many groups you expect.  [default: 5]")
@click.option("--distances", metavar="FILE", help="A guess at the distances, in place of --items.")
@click.option("--budget", type=int, help="The most answers that you could pay for.  [default: 120 per item]")
@click.option(
    "--features", metavar="FILE", help="The items' vectors, to rehearse a study that starts from them."
)
@click.option("--accuracy", type=float, help="Raters' share of right answers.  [default: 0.8; 0.9 by label]")
@click.option(
    "--judges-by", type=click.Choice(["rank", "distance", "label"]), default="rank", show_default=True
)
@click.option(
    "--question",
    metavar="KIND[=SECONDS]",
    multiple=True,
    help="A kind to compare by participant time: closer, odd-one-out, most-central, or the like of "
    "'nearest 2 of 8' and 'ranked 2 of 8'. Without the seconds for an answer, they are assumed.",
)
@click.option("--answers-per-participant", default=100, show_default=True)
@click.option("--cost-per-participant", type=float)
@click.option("--runs", default=2, show_default=True, help="How many studies to average over.")
@click.option("--out", metavar="PICTURE", default="rehearsal.png", show_default=True)
@seed_option
@force_option
def rehearse(distances: str | None, question: tuple[str, ...], out: str, force: bool, **options: Any) -> None:
    """Run a planned study on simulated raters, and plot quality against budget."""
    check_picture(out, force)
    rehearsal = tp.rehearse(distances, questions=dict(map(_timed_question, question)) or None, **options)
    click.echo(rehearsal.summary())
    save_picture(rehearsal.plot, out, force)


def _timed_question(given: str) -> tuple[str, float | None]:
    kind, equals, seconds = given.partition("=")
    try:
        return kind.strip(), float(seconds) if equals else None
    except ValueError:
        raise InputError(f"--question takes KIND=SECONDS, as in closer=3.5, not {given!r}.") from None


def _picture_format(path: str) -> str:
    if (suffix := Path(path).suffix.lower()[1:]) not in PICTURE_FORMATS:
        raise InputError(f"The picture's name must end in .png, .svg or .pdf, and it is {path}.")
    return suffix


def check_picture(path: str, force: bool) -> None:
    """Refuse a bad name before the work is done."""
    _picture_format(path)
    check_output(path, force=force)


def save_picture(plot: Callable[[], Any], path: str, force: bool, mode: int = DEFAULT_MODE) -> None:
    import matplotlib

    matplotlib.use("agg")
    with atomic_write(path, force=force, mode=mode) as stream:
        plot().figure.savefig(stream, format=_picture_format(path), dpi=200)
    click.echo(f"Wrote {path}.", err=True)


COMMANDS: list[click.Command] = [status, raters, exclude, compare, rehearse]
