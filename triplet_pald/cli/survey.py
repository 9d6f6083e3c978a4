"""Commands that set up, serve and run a survey. All are safe while it is being served."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from triplet_pald.cli.options import force_option, name_option, study_argument
from triplet_pald.cli.reading_options import plain_warnings
from triplet_pald.errors import InputError
from triplet_pald.wording import listed

if TYPE_CHECKING:
    from triplet_pald.items import SimilarNames
    from triplet_pald.study import Study
    from triplet_pald.survey.management import Survey, SurveyState
    from triplet_pald.survey.service import Service
    from triplet_pald.survey.settings import Settings


@click.command()
@study_argument
@click.option(
    "--items",
    type=click.Path(exists=True, path_type=Path),
    help="A list or table of texts, or a folder or zip of images, audio or video.",
)
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Settings to check and apply. Without it, a new survey gets a commented study.toml.",
)
@click.option(
    "--question",
    type=click.Choice(["closer", "odd-one-out", "most-central", "nearest"]),
    help="What a new survey asks. By default, which of two options is closer.",
)
@click.option("--options", type=int, help="For --question nearest: how many options are shown. By default 8.")
@click.option("--picks", type=int, help="For --question nearest: how many are picked. By default 2.")
@click.option(
    "--ordered/--unordered",
    default=None,
    help="For --question nearest: whether they are picked nearest first, as by default.",
)
@click.option("--encoding", help="That of the list of items, if it is not UTF-8.")
@click.option(
    "--similar-names",
    type=click.Choice(["merge", "keep"]),
    help="What to do with ids that differ only by case or spacing.",
)
@name_option
def init(
    location: str,
    items: Path | None,
    config: Path | None,
    encoding: str | None,
    similar_names: "SimilarNames",
    name: str | None,
    **task: str | int | bool | None,
) -> None:
    """Set up a survey, or give one more items or new settings."""
    from triplet_pald.files.item_lists import read_items
    from triplet_pald.study import Study
    from triplet_pald.survey.management import Survey, check_enough
    from triplet_pald.survey.settings import checked
    from triplet_pald.survey.settings_file import parse_settings, read_toml

    task = {key: value for key, value in task.items() if value is not None}
    if task and config:
        raise InputError(f"With --config, set {listed(list(task))} in {config}.")
    toml = read_toml(config) if config else None
    settings = checked(task, "These options") if toml is None else parse_settings(toml, str(config))
    with plain_warnings():
        given = read_items(items, similar_names=similar_names, encoding=encoding) if items else []
    if not _exists(location, name):
        if not items:
            raise InputError(f"There is no such study at {location} yet. Give its items with --items.")
        check_enough(len(given), settings)
    with Study(location, name) as study:
        survey = Survey(study)
        is_new = not survey.current().exists
        if task and not is_new:
            raise InputError(
                f"The study has a survey already. Set {listed(list(task))} in its study.toml, and apply that "
                "with --config."
            )
        if is_new:
            check_enough(len({*survey.current().row_ids, *(item.id for item in given)}), settings)
            if toml is None:
                config, toml = _write_settings(study, settings)
            # It has its settings before its items, so that nobody joins it under the default ones.
            survey.create("open", toml, config)
        added = survey.add_items(given, similar_names)
        if toml is not None and not is_new:
            click.echo(survey.configure(toml, config))
        snapshot = survey.current()
        click.echo(f"The study {study.name!r} has {len(snapshot.in_use):,} items, {added:,} of them new.")
        if not snapshot.is_public:
            click.echo("Its survey is a draft, which nobody can see. `open` launches it.")
        if config and is_new:
            click.echo(
                f"Its settings are in {config}. Edits apply when `serve` starts, or with `init --config`."
            )
        if is_new:
            place = study.database.place if "://" in location else location
            click.echo(
                f"Next: triplet-pald serve {shlex.quote(place)}\nOr ask a function or a model with `collect`."
            )


def _exists(location: str, name: str | None) -> bool:
    from triplet_pald.store.database import Database, locate
    from triplet_pald.store.studies import study_ids

    path = locate(location)
    if path and not path.exists():
        return False
    with closing(Database(location)) as database:
        return name in study_ids(database) if name else bool(study_ids(database))


def _write_settings(study: "Study", settings: "Settings") -> tuple[Path, str]:
    """Write the settings beside the database, and never over another file."""
    from triplet_pald.disk.atomic_write import atomic_write, mode_of_outputs
    from triplet_pald.survey.settings_file import write_toml

    folder = study.database.path.parent if study.database.path else Path.cwd()
    stem = "study" if study.name == "default" else study.name
    path = folder / f"{stem}.toml"
    number = 1
    if path.exists():
        click.echo(f"{path} exists, and was not used. To use it, run again with --config.", err=True)
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}.toml"
    toml = write_toml(settings)
    with atomic_write(path, mode=mode_of_outputs(study.database.path)) as file:
        file.write(toml.encode())
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path, toml


@click.command()
@study_argument
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one."
)
@click.option("--proxy", metavar="ADDRESS", help="The reverse proxy's address, if it is on another machine.")
@click.option("--create", is_flag=True, help="Begin an empty database, to make studies in the dashboard.")
@click.option("--name", help="Serve only this study, where the database holds several.")
def serve(location: str, host: str, port: int, proxy: str | None, create: bool, name: str | None) -> None:
    """Serve the surveys of a database, and their dashboard."""
    from triplet_pald.store.database import Database
    from triplet_pald.store.studies import find_study
    from triplet_pald.survey.service import Service
    from triplet_pald_server import serving
    from triplet_pald_server.app import create_app

    with closing(Service(Database(location, create=create), name)) as service:
        if name:
            find_study(service.database, name, create=False)
        server = serving.listen(create_app(service), host, port, proxy)
        shown = f"[{host}]" if ":" in host else host
        lines = _directions(service, f"http://{shown}:{server.effective_port}")
        serving.run(server, lambda: click.echo("\n".join(lines)))


def _directions(service: "Service", site: str) -> list[str]:
    # Anything but a terminal is likely a log, where no key belongs.
    on_terminal = sys.stdout.isatty()
    lines = []
    for hosted in service.studies():
        if edited := hosted.survey.take_up_edits():
            click.echo(edited, err=True)
        snapshot = hosted.survey.current()
        if not snapshot.exists:
            lines.append(f"Private    {snapshot.name} has no survey. `init` or `open` gives it one.")
            continue
        needed = snapshot.settings.items_shown
        state = snapshot.state if len(snapshot.in_use) >= needed else f"needs at least {needed} items"
        lines.append(f"Survey     {site}/s/{snapshot.name}{snapshot.settings.platform.link_ending} ({state})")
        if on_terminal:
            lines.append(f"Preview    {site}/s/{snapshot.name}/preview/{snapshot.preview_key}")
    lines.append(f"Dashboard  {site}/dashboard/")
    if service.access.is_locked and on_terminal:
        lines.append(f"Password   {service.access.temporary_password()} (until this server stops)")
    elif service.access.is_locked:
        lines.append("The dashboard is locked until you set a password: triplet-pald password STUDY")
    return [*lines, "Press Ctrl-C to stop."]


@contextmanager
def _survey(location: str, name: str | None) -> Iterator["Survey"]:
    from triplet_pald.study import Study
    from triplet_pald.survey.management import Survey

    with Study(location, name, create=False) as study:
        yield Survey(study)


def _state_command(verb: str, state: "SurveyState", about: str) -> click.Command:
    @click.command(verb, help=about)
    @study_argument
    @name_option
    def command(location: str, name: str | None) -> None:
        with _survey(location, name) as survey:
            survey.set_state(state)
            click.echo(f"The study {survey.study.name!r} is {state}.")

    return command


@click.command()
@study_argument
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Put the items back in use.")
@name_option
def retire(location: str, items: tuple[str, ...], undo: bool, name: str | None) -> None:
    """Take items out of the survey and of analyses. Their answers stay stored."""
    with _survey(location, name) as survey:
        survey.retire(items, undo=undo)
        click.echo(f"{len(survey.current().in_use):,} items are in use.")


@click.command()
@study_argument
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write a file, and print nothing."
)
@click.option(
    "--pseudonyms", is_flag=True, help="List the pseudonym of each id instead, as exports name them."
)
@click.option(
    "--prolific",
    type=click.Choice(["approve", "bonus"]),
    help="Print the lines for one of Prolific's bulk boxes instead.",
)
@click.option("--bonus", type=float, help="The bonus for each.  [default: what each earned]")
@force_option
@name_option
def participants(
    location: str,
    out: Path | None,
    pseudonyms: bool,
    prolific: str | None,
    bonus: float | None,
    force: bool,
    name: str | None,
) -> None:
    """List whom to pay, by their ids on the platform, as CSV."""
    from triplet_pald.disk.atomic_write import scratch_folder
    from triplet_pald.survey import jobs, pay

    if (prolific and (out or pseudonyms)) or (bonus is not None and prolific != "bonus"):
        raise InputError(
            "--prolific goes without --out and --pseudonyms, and --bonus needs --prolific bonus."
        )
    columns = pay.ID_COLUMNS if pseudonyms else pay.PAY_COLUMNS
    with _survey(location, name) as survey:
        if prolific:
            lists = pay.prolific_lists(pay.participant_rows(survey.study), bonus)
            click.echo(lists.approve if prolific == "approve" else lists.bonus, nl=False)
            if lists.left_out:
                click.echo(f"Left out {lists.left_out:,} whose ids cannot be Prolific's.", err=True)
            return
        if out:
            jobs.write_participants(survey.study, out, columns, force=force)
            return
        with scratch_folder() as folder:
            jobs.write_participants(survey.study, folder / "list.csv", columns)
            click.echo((folder / "list.csv").read_text("utf-8-sig"), nl=False)


@click.command()
@study_argument
@click.argument("who", metavar="ID_OR_PSEUDONYM")
@click.confirmation_option(prompt="Erase this participant and all their answers for good?")
@name_option
def erase(location: str, who: str, name: str | None) -> None:
    """Erase a participant who withdraws. No later import brings their answers back."""
    with _survey(location, name) as survey, plain_warnings():
        survey.erase(who)
    click.echo("Erased. Backups and exports made earlier still hold their answers.")


@click.command()
@study_argument
def password(location: str) -> None:
    """Set the dashboard's password, for every study in the database."""
    from triplet_pald.store.database import Database
    from triplet_pald.survey.access import Access

    with closing(Database(location, create=False)) as database:
        Access(database).set_password(
            click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
        )
    click.echo("The password is set, and everyone is logged out.")


COMMANDS: list[click.Command] = [
    init,
    serve,
    _state_command("open", "open", "Admit participants. A study without a survey gets one."),
    _state_command("pause", "paused", "Admit nobody new. Those who have begun can finish."),
    _state_command("close", "closed", "End a survey. Those still answering get their code and their pay."),
    retire,
    participants,
    erase,
    password,
]
