"""Commands for the analyses that a paper needs: the embedding, accuracies, and how raters differ."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import triplet_pald as tp
from triplet_pald.cli.options import force_option, json_option, name_option, seed_option, sources_option
from triplet_pald.cli.reading_options import plain_warnings, reading_options
from triplet_pald.cli.study_quality import check_picture, save_picture
from triplet_pald.disk.atomic_write import DEFAULT_MODE, mode_of_outputs
from triplet_pald.disk.local_paths import names_without_folders
from triplet_pald.disk.plain_files import names_a_study
from triplet_pald.errors import InputError
from triplet_pald.wording import printable

if TYPE_CHECKING:
    import pandas as pd


class _Analysis:
    """What every command here is given: where the answers are and how to read them, and what to put out."""

    def __init__(
        self, location: str, name: str | None, out: str | None, force: bool, as_json: bool, **reading: Any
    ) -> None:
        if out:
            check_picture(out, force)
        self._out, self._force, self._as_json, self._mode = out, force, as_json, DEFAULT_MODE
        self.reading = {option: value for option, value in reading.items() if value}
        context = click.get_current_context()
        context.with_resource(plain_warnings())
        if names_a_study(location):
            study = context.with_resource(tp.Study(location, name, create=False))
            self.triplets, self.analyze = study.triplets(), study.analyze
            self._mode = mode_of_outputs(study.database.path)
        elif name:
            raise InputError("--name does not apply to a file.")
        else:
            self.triplets = tp.read_triplets(location, **self.reading)
            self.analyze = partial(tp.analyze, self.triplets)

    def give_out(self, text: str, data: Any, plot: Callable[[], Any]) -> None:
        click.echo(json.dumps(data) if self._as_json else text)
        if self._out:
            save_picture(plot, self._out, self._force, self._mode)


def _command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command whose first argument is the answers, with the options that `_Analysis` takes."""

    def decorate(function: Callable[..., None]) -> click.Command:
        out_option = click.option("--out", metavar="PICTURE", help="Draw it, as .png, .svg or .pdf.")
        location = click.argument("location", metavar="STUDY_OR_FILE")
        for option in (
            reading_options,
            json_option,
            force_option,
            seed_option,
            name_option,
            out_option,
            location,
        ):
            function = option(function)
        return click.command(name)(function)

    return decorate


def _axis_lines(axes: "pd.DataFrame") -> str:
    lines = []
    for name, axis in axes.iterrows():
        low, high = (printable(", ".join(map(str, axis[end]))) for end in ("lowest", "highest"))
        lines.append(
            f"{name} ({axis['variance_share']:.0%} of the variance)\n  lowest:  {low}\n  highest: {high}"
        )
    return "\n".join(lines)


@_command("embedding")
@sources_option
def embedding(sources: tuple[str, ...], seed: int, **options: Any) -> None:
    """Describe the axes of the geometry that fits the answers, by the items at their ends."""
    from triplet_pald.report.export import geometry

    job = _Analysis(**options)
    result = job.analyze(sources=sources or None, seed=seed, method="model")
    if not result.structured:
        raise InputError("The answers show no structure, so there is no embedding.")
    job.give_out(_axis_lines(result.axes), geometry(result), result.plot_embedding)


@_command("score")
@click.argument("test", metavar="TEST_FILE")
@sources_option
def score(test: str, sources: tuple[str, ...], seed: int, **options: Any) -> None:
    """Fit the answers of STUDY_OR_FILE, and say how many of those in TEST_FILE the fit predicts."""
    job = _Analysis(**options)
    held_out = tp.read_triplets(test, **job.reading)
    found = job.analyze(sources=sources or None, seed=seed).score(held_out)
    job.give_out(found.summary(), found.to_dict(), found.plot)


@_command("score-features")
@click.argument("features", metavar="FEATURES_FILE")
@click.option(
    "--metric",
    type=click.Choice(["euclidean", "cosine", "correlation"]),
    default="euclidean",
    show_default=True,
)
@sources_option
def score_features(features: str, metric: str, sources: tuple[str, ...], seed: int, **options: Any) -> None:
    """Say how well the vectors in FEATURES_FILE, with an id on each row, match the answers."""
    job = _Analysis(**options)
    vectors = tp.by_vectors(tp.read_points(features), metric)
    found = tp.score_features(job.triplets, vectors, sources=sources or None, seed=seed)
    job.give_out(found.summary(), found.to_dict(), found.plot)


@_command("compare-raters")
@click.argument("first", required=False)
@click.argument("second", required=False)
def compare_raters(first: str | None, second: str | None, seed: int, **options: Any) -> None:
    """Test whether the raters FIRST and SECOND judge differently.

    Each is a condition, 'people', 'functions', or sources with commas between them. By default they are the
    raters' two conditions.
    """
    job = _Analysis(**options)
    known = {word for source in job.triplets.sources for word in (source.name, source.condition)}
    one, other = (given if given is None or given in known else given.split(",") for given in (first, second))
    found = tp.compare_raters(job.triplets, one, other, seed=seed)
    job.give_out(found.summary(), found.to_dict(), found.plot)


@_command("rater-map")
@sources_option
def rater_map(sources: tuple[str, ...], seed: int, **options: Any) -> None:
    """List each rater's weights on the axes of the common geometry, as in INDSCAL."""
    job = _Analysis(**options)
    found = job.analyze(sources=sources or None, seed=seed).rater_map()
    names = names_without_folders(found.weights.index)
    table = found.weights.rename(index=printable).to_string(float_format="{:.2f}".format)
    data = {
        "axes": found.axes.reset_index().to_dict("records"),
        "weights": found.weights.rename(index=names).to_dict("index"),
        "standard_errors": found.standard_errors.rename(index=names).to_dict("index"),
    }
    job.give_out(f"{_axis_lines(found.axes)}\n\n{table}", data, found.plot)


@click.command()
@click.argument("folder")
def show(folder: str) -> None:
    """Print the summary and the methods paragraph of the result that `analyze --out` saved in FOLDER."""
    saved = tp.load(folder)
    click.echo(f"{saved.summary()}\n\n{saved.methods()}")


COMMANDS: list[click.Command] = [embedding, score, score_features, compare_raters, rater_map, show]
