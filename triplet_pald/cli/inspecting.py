"""The command that shows how a file would be read."""

import sys
from typing import Any

import click

from triplet_pald.cli.reading_options import parse_pairs, reading_options

_TASKS = {
    "closer": ("anchor", "left", "right", "choice"),
    "winner": ("anchor", "winner", "loser"),
    "odd": ("options", "odd"),
    "central": ("options", "central"),
    "nearest": ("anchor", "options", "nearest"),
    "ranking": ("anchor", "options", "ranking"),
}


@click.command()
@click.argument("file")
@click.option(
    "--as",
    "kind",
    type=click.Choice(["triplets", "distances", "similarities", "points"]),
    help="What the file holds, where that cannot be told.",
)
@click.option(
    "--ask/--no-ask", default=None, help="Ask for the roles where in doubt.  [default: on a terminal]"
)
@reading_options
def inspect(file: str, kind: str | None, ask: bool | None, **options: Any) -> None:
    """Show a file's columns, their roles, its first answers in words, and the options that read it.

    Nothing is stored. Pass the options that it prints to `analyze` or `import`.
    """
    from triplet_pald.files.preview import preview

    if ask is None:
        ask = sys.stdin.isatty() and sys.stdout.isatty()
    while True:
        seen = preview(file, kind, **options)
        click.echo(seen)
        if not (ask and (seen.problem or seen.guesses)):
            break
        if not click.confirm("Give the roles yourself?", default=bool(seen.problem)):
            break
        options |= _ask_for_roles(seen.columns)
    if seen.problem:
        raise click.exceptions.Exit(2)


def _ask_for_roles(header: list[str]) -> dict[str, Any]:
    if not header:
        return {
            "columns": click.prompt("The role of each column in turn, with commas between them").split(",")
        }
    click.echo("\n".join(f"  {task}: {', '.join(roles)}" for task, roles in _TASKS.items()))
    task = click.prompt("Which of these does a row hold", type=click.Choice(list(_TASKS)))
    click.echo("Join several columns with +, as in stim1+stim2+stim3.")
    columns = {role: click.prompt(f"The column for {role}") for role in _TASKS[task]}
    if rater := click.prompt("The column for the rater, if there is one", default="", show_default=False):
        columns["source"] = rater
    codes = click.prompt("What any codes mean, as in f=left,j=right", default="", value_proc=parse_pairs)
    return {"columns": columns, "codes": codes or None}


COMMANDS: list[click.Command] = [inspect]
