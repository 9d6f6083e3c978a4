"""The `triplet-pald` command. Commands import what they use when they run, so that `--help` is quick."""

import gc
from typing import Any

import click

from triplet_pald import __version__
from triplet_pald.cli import (
    analyze,
    collecting,
    demo,
    embedding_and_scores,
    features_and_assign,
    inspecting,
    storage,
    study_quality,
    survey,
)
from triplet_pald.cli.reading_options import plain_warnings
from triplet_pald.errors import TripletPaldError


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with plain_warnings():
                return super().invoke(ctx)
        except TripletPaldError as error:
            raise _BadInput(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[
        *demo.COMMANDS,
        *survey.COMMANDS,
        *features_and_assign.COMMANDS,
        *collecting.COMMANDS,
        *inspecting.COMMANDS,
        *storage.COMMANDS,
        *analyze.COMMANDS,
        *study_quality.COMMANDS,
        *embedding_and_scores.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="triplet-pald")
def main() -> None:
    """Find communities from answers to "is A closer to B or to C?"."""


def run() -> None:
    """The installed command. It puts off collecting garbage, which is a tenth of a short run."""
    gc.set_threshold(100_000)
    try:
        main(prog_name="triplet-pald")
    finally:
        gc.freeze()
