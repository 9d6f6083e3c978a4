"""The command that asks a function, an embedding or a language model."""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import click

import triplet_pald as tp
from triplet_pald.cli.options import name_option, seed_option, study_argument
from triplet_pald.disk.plain_files import read_plain
from triplet_pald.errors import InputError, OracleError, TripletPaldError

_FUNCTION = "FILE.py:NAME"
_RUN_OPTIONS = ("budget", "strategy", "until", "source", "workers", "seed")
_OPTIONS_OF_KIND = {
    "oracle": ("batch",),
    "ranking": ("options",),
    "distance": (),
    "similarity": (),
    "vectors": ("metric",),
    "embedding": ("metric",),
    "llm": ("criterion", "options", "base_url", "key_variable", "requests_per_minute", "request_option"),
}
"""The options that each name a kind of oracle, with the further options that go with it."""
_RESUME = "The answers so far are stored; run again to resume."


@click.command()
@study_argument
@click.option("--oracle", metavar=_FUNCTION, help="A function(anchor, left, right), plain or async.")
@click.option(
    "--ranking", metavar=_FUNCTION, help="A function(anchor, options) that returns the nearest first."
)
@click.option("--distance", metavar=_FUNCTION, help="A function of two ids, smaller meaning closer.")
@click.option("--similarity", metavar=_FUNCTION, help="A function of two ids, larger meaning closer.")
@click.option("--vectors", metavar="FILE", help="A table with an id and a vector on each row.")
@click.option("--embedding", metavar="MODEL", help="A Sentence Transformers model.")
@click.option("--llm", metavar="MODEL", help="A language model behind an OpenAI-compatible endpoint.")
@click.option(
    "--budget", type=click.IntRange(0), help="The most calls that the source may get, over all runs."
)
@click.option(
    "--strategy",
    type=click.Choice(["exact", "local", "adaptive", "random"]),
    help="[default: exact, local above 1,000 items, or adaptive with a budget]",
)
@click.option(
    "--until", type=float, metavar="LEVEL", help="Stop once the groups are known this well, as 0.9."
)
@click.option("--source", help="The name to store the answers under.  [default: the function's]")
@click.option("--workers", type=click.IntRange(1), help="How many calls run at once.")
@click.option("--batch", type=click.IntRange(1), help="--oracle takes a list of up to so many questions.")
@click.option("--options", type=int, help="How many options a question has, for --ranking (8) or --llm (2).")
@click.option("--metric", help="For --vectors (euclidean) or --embedding (cosine).")
@click.option("--criterion", help="For --llm: what to ask for.  [default: closer in meaning]")
@click.option("--base-url", metavar="URL", help="For --llm: the endpoint, as in http://127.0.0.1:8080/v1.")
@click.option(
    "--key-variable", metavar="NAME", help="For --llm: the environment variable that holds the key."
)
@click.option("--requests-per-minute", type=click.FloatRange(0, min_open=True), help="For --llm.")
@click.option("--request-option", metavar="KEY=JSON", multiple=True, help="For --llm: joins each request.")
@name_option
@seed_option
def collect(location: str, name: str | None, **options: Any) -> None:
    """Ask a function or a model about the items of STUDY. A later run resumes where this one stops."""
    from triplet_pald.collect.calls import raised_by_oracle

    run_options = {key: options.pop(key) for key in _RUN_OPTIONS}
    with tp.Study(location, name, create=False) as study:
        oracle = _oracle({key: value for key, value in options.items() if value not in (None, ())})
        try:
            study.collect(oracle, **run_options)
        except KeyboardInterrupt:
            click.echo(f"Stopped. {_RESUME}", err=True)
            raise
        except TripletPaldError:
            raise
        except Exception as error:
            if raised_by_oracle(error):
                raise OracleError(f"The oracle failed with {_describe(error)}. {_RESUME}") from error
            if isinstance(error, MemoryError):
                raise TripletPaldError(
                    f"triplet-pald ran out of memory on these {len(study.items):,} items. {_RESUME}"
                ) from error
            raise


def _oracle(given: dict[str, Any]) -> Any:
    """The oracle that the given options describe."""
    kinds = [kind for kind in _OPTIONS_OF_KIND if kind in given]
    if len(kinds) != 1:
        raise InputError(f"Give exactly one of {', '.join(f'--{kind}' for kind in _OPTIONS_OF_KIND)}.")
    kind = kinds[0]
    named = given.pop(kind)
    if stray := sorted(given.keys() - _OPTIONS_OF_KIND[kind]):
        raise InputError(f"--{stray[0].replace('_', '-')} does not apply to --{kind}.")

    if kind == "oracle":
        function = _load_function(named)
        return tp.batched(function, given["batch"]) if "batch" in given else function
    if kind == "ranking":
        return tp.by_ranking(_load_function(named), **given)
    if kind == "distance":
        return tp.by_distance(_load_function(named))
    if kind == "similarity":
        return tp.by_similarity(_load_function(named))
    if kind == "vectors":
        points = tp.read_points(named)
        has_ids = points.index.inferred_type == "string"
        return tp.by_vectors(points if has_ids else points.to_numpy(), **given)
    if kind == "embedding":
        return tp.by_embedding(named, **given)
    return language_model(named, given)


def language_model(model: str, given: dict[str, Any]) -> Any:
    """The model that the options for a language model describe."""
    if "key_variable" in given:
        given["api_key"] = os.environ.get(given.pop("key_variable"))
        if not given["api_key"]:
            # The name is not shown, in case the key itself was given in its place.
            raise InputError("The environment variable that --key-variable names is not set.")
    for option in given.pop("request_option", ()):
        key, equals, value = option.partition("=")
        if not key or not equals or key == "model":
            raise InputError(f"--request-option takes KEY=JSON, as in top_p=0.5, not {option!r}.")
        try:
            given[key] = json.loads(value)
        except ValueError:
            given[key] = value  # A word needs no quotes, as in reasoning_effort=low.
    return tp.by_language_model(model, **given)


def _load_function(reference: str) -> Any:
    """What `file.py:name` or `package.module:name` refers to."""
    place, _, name = reference.rpartition(":")
    if not place or not name.isidentifier():
        raise OracleError(f"Name the function as file.py:function, not as {reference!r}.")
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise OracleError(f"There is no file {place}.")
    # As when the file is run, it can import its neighbours.
    sys.path.append(str(Path(place).resolve().parent if is_file else Path.cwd()))
    try:
        module = _run_file(Path(place)) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise OracleError(f"{place} cannot be loaded: {_describe(error)}") from error
    if name not in vars(module):
        raise OracleError(f"{place} has nothing named {name!r}.")
    return vars(module)[name]


def _run_file(path: Path) -> ModuleType:
    """The file as a module, under a name of its own, so that a file called random.py shadows nothing."""
    module = ModuleType(f"_oracle_{path.stem}")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module
    exec(compile(read_plain(path), module.__file__, "exec"), vars(module))
    return module


def _describe(error: BaseException) -> str:
    """An exception in a user's code, with the line that raised it, in place of a traceback."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError | ImportError):
        return text
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{text} ({Path(frame.filename).name}, line {frame.lineno})"


COMMANDS: list[click.Command] = [collect]
