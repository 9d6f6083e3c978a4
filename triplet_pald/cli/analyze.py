"""The command that analyses a study or a file."""

import json
from pathlib import Path
from typing import Any

import click

import triplet_pald as tp
from triplet_pald.cli.collecting import language_model
from triplet_pald.cli.options import force_option, json_option, name_option, seed_option, sources_option
from triplet_pald.cli.reading_options import reading_options
from triplet_pald.disk.atomic_write import check_output
from triplet_pald.disk.plain_files import names_a_study
from triplet_pald.errors import InputError, OracleError
from triplet_pald.files.output.result_folder import PICTURE_FORMATS, TABLE_FORMATS

_FOR_ANSWERS_ONLY = ("columns", "codes", "skip_bad_rows", "overlap", "answered_by")
_FOR_THE_LANGUAGE_MODEL = ("base_url", "key_variable", "requests_per_minute", "request_option")


@click.command()
@click.argument("location", metavar="STUDY_OR_FILE")
@click.option(
    "--as",
    "kind",
    type=click.Choice(["triplets", "distances", "similarities", "points"]),
    help="What the file holds, where that cannot be told.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "exact", "local", "direct", "model"]),
    default="auto",
    show_default=True,
    help="Follow the definition (exact), compare each item only with its nearest (local), take answers as "
    "they are (direct), or estimate the orders behind them (model).",
)
@click.option(
    "--groups",
    type=click.IntRange(1),
    metavar="K",
    help="Report the level with K groups.  [default: the one that the data support best]",
)
@click.option(
    "--items",
    metavar="FILE",
    help="The items' texts: a table with the columns id and text, or for numbered items a line each.",
)
@click.option(
    "--features",
    metavar="FILE",
    help="A table with an id and a vector on each row, as a prior for the answers.  [default: the study's]",
)
@sources_option
@click.option("--camp", type=click.IntRange(1), help="Use only this camp, where the raters form several.")
@name_option
@seed_option
@click.option("--metric", help="For points, a metric of scipy.spatial.distance.  [default: euclidean]")
@click.option("--llm", metavar="MODEL", help="Have this language model name the groups, in one call each.")
@click.option("--base-url", metavar="URL", help="For --llm: the endpoint, as in http://127.0.0.1:8080/v1.")
@click.option(
    "--key-variable", metavar="NAME", help="For --llm: the environment variable that holds the key."
)
@click.option("--requests-per-minute", type=click.FloatRange(0, min_open=True), help="For --llm.")
@click.option("--request-option", metavar="KEY=JSON", multiple=True, help="For --llm: joins each request.")
@click.option("--out", metavar="FOLDER", help="Write the tables, the graph, the picture and the report here.")
@click.option(
    "--tables",
    type=click.Choice(TABLE_FORMATS),
    default="csv",
    show_default=True,
    help="The container of the tables in --out.",
)
@click.option("--picture", type=click.Choice(PICTURE_FORMATS), default="png", show_default=True)
@click.option("--cluster", metavar="ADDRESS", help="The scheduler of a Dask cluster to work on.")
@force_option
@json_option
@reading_options
def analyze(
    location: str,
    kind: str | None,
    method: str,
    groups: int | None,
    items: str | None,
    features: str | None,
    sources: tuple[str, ...],
    camp: int | None,
    name: str | None,
    seed: int,
    metric: str | None,
    llm: str | None,
    out: str | None,
    tables: str,
    picture: str,
    cluster: str | None,
    force: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Find the groups in a study, or in a file of answers, distances, similarities or points."""
    if out and Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"--out needs a folder, and {out} is a file.")
    endpoint = {option: value for option in _FOR_THE_LANGUAGE_MODEL if (value := reading.pop(option))}
    if not llm:
        _refuse("an analysis without --llm", endpoint)
    namer = language_model(llm, endpoint) if llm else None
    if namer and out and Path(out).is_dir():
        _check_folder(Path(out), tables, picture, force)
    client = _connect(cluster) if cluster else None
    options: dict[str, Any] = {
        "method": method,
        "sources": sources,
        "camp": camp,
        "seed": seed,
        "cluster": client,
    }
    if names_a_study(location):
        _refuse("a study", {"as": kind not in (None, "triplets"), "metric": metric, **reading})
        # The study stays open to the end, since the report reads the items' media from it.
        study = click.get_current_context().with_resource(tp.Study(location, name, create=False))
        result = study.analyze(**options, features=features)
    else:
        _refuse("a file", {"name": name})
        result = _analyze_file(location, kind, metric, features, reading, options)
    result = result.with_texts(items).with_groups(groups)
    try:
        result = result.with_names(namer) if namer else result
    except OracleError as error:
        # The analysis may have taken long, so it is given out before the failure is.
        _give_out(result, as_json, out, tables, picture, force)
        raise OracleError(f"{error} The groups keep the names that they had.") from error
    _give_out(result, as_json, out, tables, picture, force)


def _check_folder(folder: Path, tables: str, picture: str, force: bool) -> None:
    """Refuse a folder with the user's own files in the way, before any name is paid for."""
    files = [f"{table}.{tables}" for table in ("items", "groups", "levels", "strong_ties")]
    for file in (*files, "summary.txt", "report.html", f"network.{picture}"):
        check_output(folder / file, force=force)


def _give_out(
    result: "tp.Result", as_json: bool, out: str | None, tables: str, picture: str, force: bool
) -> None:
    click.echo(json.dumps(result.to_dict()) if as_json else result.summary())
    if out:
        written = result.save(out, tables, picture, force=force)
        click.echo(f"Wrote {', '.join(path.name for path in written)} to {out}.", err=True)


def _analyze_file(
    path: str,
    kind: str | None,
    metric: str | None,
    features: str | None,
    reading: dict[str, Any],
    options: dict[str, Any],
) -> "tp.Result":
    """The two steps of `tp.analyze`, taken apart in order to say between them how the file was read."""
    from triplet_pald.api import analyze_read
    from triplet_pald.files.reading import ReadAnswers, read_any
    from triplet_pald.fits.from_answers import AnalysisOptions

    found = read_any(path, kind or ("points" if metric else None), reading)
    if isinstance(found, ReadAnswers):
        _refuse("a table of answers", {"metric": metric})
        for account in found.accounts:
            click.echo(account, err=True)
    else:
        _refuse(found.kind, {option: reading[option] for option in _FOR_ANSWERS_ONLY})
        if found.kind != "points":
            _refuse(found.kind, {"metric": metric})
        if not kind:
            click.echo(f"Read {path} as {found.kind}.", err=True)
        if found.account:
            click.echo(found.account, err=True)
    return analyze_read(found, AnalysisOptions(**options), metric or "euclidean", features=features)


def _connect(address: str) -> Any:
    try:
        from distributed import Client

        return click.get_current_context().with_resource(Client(address, timeout=10, set_as_default=False))
    except ImportError as error:
        raise InputError("A cluster needs the extra 'dask': pip install \".[dask]\"") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error


def _refuse(subject: str, options: dict[str, Any]) -> None:
    for option, value in options.items():
        if value:
            raise InputError(f"--{option.replace('_', '-')} does not apply to {subject}.")


COMMANDS: list[click.Command] = [analyze]
