"""The study that users hold. Methods import what they need as they run, so that opening one is quick."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from triplet_pald.errors import InputError
from triplet_pald.items import Item, SimilarNames, reconcile
from triplet_pald.progress import Progress
from triplet_pald.store import feature_vectors, imports, studies
from triplet_pald.store.database import Database, Location
from triplet_pald.store.imports import Import
from triplet_pald.triplets import Source, Triplets

if TYPE_CHECKING:
    import pandas as pd

    from triplet_pald.collect.run import Collected
    from triplet_pald.fits.pooling import Sources
    from triplet_pald.operations.adding_features import FeaturesAdded
    from triplet_pald.operations.importing import Imported
    from triplet_pald.operations.status import Status
    from triplet_pald.result import Result

DEFAULT_LEVEL = 0.9


class Study:
    """A set of items and the answers about them, kept in a database.

    Parameters
    ----------
    location : str or path, optional
        The path of an SQLite file, or a URL such as ``postgresql://user@host/name``. Without one, the study
        lives in memory. A study on a read-only disk can be analysed and exported.
    name : str, optional
        Which study, where the database holds several.
    create : bool, default True
        Whether to begin the study if it does not exist.

    Examples
    --------
    >>> with Study() as study:
    ...     study.add_items(["cat", "dog", "eel"])
    ...     study
    3
    <Study 'default': 3 items>
    """

    def __init__(
        self, location: Location | Database = None, name: str | None = None, *, create: bool = True
    ) -> None:
        self.database = location if isinstance(location, Database) else Database(location, create=create)
        self._last_result: Result | None = None
        try:
            self.name, self.id = studies.find_study(self.database, name, create=create)
        except BaseException:
            if self.database is not location:
                self.database.close()
            raise

    @property
    def items(self) -> Mapping[str, Item]:
        """The items in use, by their ids, in the order in which they were added."""
        return studies.StoredItems(self.database, self.id)

    @property
    def sources(self) -> list[Source]:
        """The people and functions that have answered, each with its `name`, `kind` and `exclusion`."""
        with self.database.reading() as connection:
            return list(studies.stored_sources(connection, self.id).values())

    @property
    def imports(self) -> list[Import]:
        """The imports that can be undone, oldest first, each with `number`, `label`, `triplets` and `at`."""
        with self.database.reading() as connection:
            return imports.list_imports(connection, self.id)

    @property
    def features(self) -> "pd.DataFrame | None":
        """The features by item id, with a row of NaN for an item that has none, or None if none has any."""
        import pandas as pd

        stored = feature_vectors.study_features(self.database, self.id)
        if stored is None:
            return None
        return pd.DataFrame(
            stored.vectors, pd.Index(stored.items, name="item"), stored.space.columns, copy=False
        )

    def all_item_ids(self) -> list[str]:
        """List the ids of the items in use and of the retired ones.

        Returns
        -------
        list of str
            The ids, in the order in which the items were added.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.add_items(["cat", "dog"])
        >>> study.all_item_ids()
        ['cat', 'dog']
        """
        return list(studies.StoredItems(self.database, self.id, with_retired=True))

    def add_items(self, new: Any, *, similar_names: SimilarNames = None) -> int:
        """Add items to the study. An item's content, once given, is never changed.

        If the study's features come from a model that you named, that model embeds the new items. Otherwise
        a warning names the items that are left without features.

        Parameters
        ----------
        new : iterable, mapping, DataFrame or Path
            Ids, a mapping from each id to its text (str) or media (Path), a table with the columns `id`,
            `text` and `media`, or the Path of a list, a table or a folder.
        similar_names : {"merge", "keep"}, optional
            What to do with ids that differ only by case or spacing. By default they are refused.

        Returns
        -------
        int
            How many of the items were new.

        Examples
        --------
        >>> study = Study()
        >>> study.add_items({"cat": "A small cat", "dog": "A large dog"})
        2
        >>> study.add_items(["dog", "eel"])
        1
        """
        from triplet_pald.files.item_lists import as_items

        given = as_items(new, similar_names, self.all_item_ids())
        self._keep_group_numbers()
        with self.database.writing() as connection:
            # Another writer may have added items while the media were being read.
            known = studies.item_ids(connection, self.id, with_retired=True)
            names = reconcile([item.id for item in given], known, similar_names, settled=True)
            named = [item._replace(id=name) for item, name in zip(given, names, strict=True)]
            added = studies.add_items(connection, self.id, named)
        self._follow_items(Progress())
        return added

    def add_features(self, features: Any, *, progress: bool = True) -> "FeaturesAdded":
        """Give the items features, such as embeddings, from which `collect` and `analyze` then start.

        Features are a prior. Held-out answers decide how much they count, and answers overrule them.
        Features for all items replace any that the study had. Items that are added later can be given theirs
        alone.

        Parameters
        ----------
        features : DataFrame, mapping, path, array or Oracle
            A table, mapping or file with a vector for each item id, or an array with a row for each item in
            the study's order. These are compared by Euclidean distance, unless wrapped as in
            ``by_vectors(table, "cosine")``. Or ``by_embedding(model)``, which embeds the items' texts or
            images, and those of items that are added later.
        progress : bool, default True
            Whether to report the progress of embedding on standard error.

        Returns
        -------
        FeaturesAdded
            How many `items` were given features, and which had texts that the model `cut_short`.

        Warns
        -----
        UserWarning
            If a text is longer than the model reads.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.add_items(["cat", "dog", "cod", "eel"])
        >>> study.add_features({"cat": [4, 0], "dog": [4, 1], "cod": [0, 8], "eel": [0, 9]})
        Stored 2 features for 4 items.
        >>> study.analyze().main_groups.tolist()
        [1, 1, 2, 2]
        """
        from triplet_pald.operations.adding_features import add_features

        self._keep_group_numbers()
        return add_features(self.database, self.id, features, Progress(progress))

    def describe_features(self) -> str | None:
        """Say what features the study has, without reading them.

        Returns
        -------
        str or None
            Their number, their model and the items that lack them, or None if the study has none.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.add_items(["cat", "dog", "eel"])
        >>> _ = study.add_features([[4, 0], [4, 1], [0, 9]])
        >>> study.describe_features()
        'The items have 2 features each.'
        """
        return feature_vectors.describe_features(self.database, self.id)

    def remove_features(self) -> bool:
        """Delete the study's features. Its answers stay.

        Returns
        -------
        bool
            Whether it had any.

        Examples
        --------
        >>> Study().remove_features()
        False
        """
        self._keep_group_numbers()
        with self.database.writing() as connection:
            return feature_vectors.delete_features(connection, self.id)

    def import_answers(self, table: Any, **options: Any) -> "Imported":
        """Store the answers of a table that the study does not have yet: all of them, or none on an error.

        Parameters
        ----------
        table : path, list of paths, DataFrame, array or Triplets
            Anything that `read_triplets` reads, or a study's archive.
        **options
            The options of `read_triplets`.

        Returns
        -------
        Imported
            The import's `number`, and how many answers were `added`, already `known`, or `erased` before.

        Examples
        --------
        >>> study = Study()
        >>> table = {"head": ["cat"], "winner": ["dog"], "loser": ["eel"]}
        >>> study.import_answers(table).added, study.import_answers(table).added
        (1, 0)
        """
        from triplet_pald.operations.importing import import_answers

        self._keep_group_numbers()
        return import_answers(self.database, self.id, table, options)

    def undo_import(self, number: int | None = None) -> Import:
        """Take back an import, with the answers, items and sources that only it had.

        Parameters
        ----------
        number : int, optional
            One of the numbers in `imports`. By default the last import is undone.

        Returns
        -------
        Import
            The import, whose `answers` says how many were taken back.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.import_answers({"head": ["cat"], "winner": ["dog"], "loser": ["eel"]})
        >>> study.undo_import().answers, len(study.items)
        (1, 0)
        """
        return imports.undo_import(self.database, self.id, number)

    def collect(
        self,
        oracle: Any,
        *,
        budget: int | None = None,
        strategy: str | None = None,
        until: float | None = None,
        source: str | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        seed: int = 0,
        progress: bool = True,
    ) -> "Collected":
        """Put questions to a function or a model, and store its answers.

        Answers are stored as they arrive. A run that stops, for whatever reason, resumes from them when it
        is called again.

        Parameters
        ----------
        oracle : callable or Oracle
            A function ``oracle(anchor, left, right)`` of three item ids, plain or ``async``, that returns
            `left`, `right`, `TIE` or `SKIP`. Or what `by_ranking`, `batched`, `by_distance`,
            `by_similarity`, `by_vectors`, `by_embedding` or `by_language_model` returns.
        budget : int, optional
            The most questions that this source may answer, over all runs. A ranking or a language model needs
            one.
        strategy : {"exact", "local", "adaptive", "random"}, optional
            "exact" asks a consistent oracle until every anchor's order is known. "local" finds only each
            item's nearest items, in a few hundred calls each. Without a budget the default is "exact", or
            "local" above 1,000 items. With one it is "adaptive", which starts from the study's features, and
            asks what settles the groups first and the strong ties after.
        until : float, optional
            Stop before the budget is spent, once the main groups are expected to agree with the true ones to
            this level between 0 and 1, such as 0.9. See `status`.
        source : str, optional
            The name to store the answers under. By default it is the name of the function or model.
        workers : int, optional
            How many calls run at once. By default 1, or 8 for an ``async`` function and 4 for a language
            model.
        executor : concurrent.futures.Executor or dask.distributed.Client, optional
            Runs the calls of a plain function, in place of threads.
        seed : int, default 0
            Seeds the choice of questions.
        progress : bool, default True
            Whether to report the expected cost and the progress on standard error.

        Returns
        -------
        Collected
            Why the run ended, and the calls and tokens that it used.

        Examples
        --------
        >>> def closer(anchor, left, right):
        ...     return min(left, right, key=lambda option: abs(int(option) - int(anchor)))
        >>> study = Study()
        >>> study.add_items(["1", "2", "4", "20", "23", "27"])
        6
        >>> study.collect(closer, progress=False).outcome
        'complete'
        """
        from triplet_pald.collect.run import CollectOptions, collect

        options = CollectOptions(
            budget=budget,
            strategy=strategy,
            until=until,
            source=source,
            workers=workers,
            executor=executor,
            seed=seed,
        )
        self._keep_group_numbers()
        if options.strategy == "adaptive" or until is not None:
            self._follow_items(Progress(progress))
        return collect(self.database, self.id, oracle, options, Progress(progress))

    def triplets(self) -> Triplets:
        """Read every answer about the items in use.

        Returns
        -------
        Triplets
            The answers in the order stored, with skips, attention checks and those of excluded sources.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.import_answers({"head": ["cat"], "winner": ["dog"], "loser": ["eel"]})
        >>> study.triplets()
        <Triplets: 1 answer on 3 items from 1 source>
        """
        from triplet_pald.operations.study_answers import study_triplets

        return study_triplets(self.database, self.id)

    def analyze(
        self,
        *,
        features: Any = None,
        method: str = "auto",
        sources: "Sources" = None,
        camp: int | None = None,
        seed: int = 0,
        cluster: Any = None,
    ) -> "Result":
        """Find the groups among the items in use, from the sources that are not excluded.

        A study that has features and no answers yet gives the groups of its features.

        Parameters
        ----------
        features : optional
            Features to use in place of the study's own, in any form that `add_features` takes. They are not
            stored. False uses the answers alone.
        method : str, default "auto"
            How the answers become cohesion, as in `triplet_pald.analyze`.
        sources : str or list of str, optional
            The names of the sources to use, or "people", "functions" or "all". People and functions are
            pooled only if you ask for it. A source of distances or vectors that is pooled with answers
            serves as features.
        camp : int, optional
            Use only the raters of this camp, where they fall into camps that disagree.
        seed : int, default 0
            Seeds the model's random draws.
        cluster : optional
            A Dask client or an executor, over which an exact analysis is spread.

        Returns
        -------
        Result
            The communities, cohesion and strong ties, and how far they can be trusted.

        Examples
        --------
        >>> from triplet_pald import by_distance
        >>> study = Study()
        >>> _ = study.add_items(["1", "2", "4", "20", "23", "27"])
        >>> _ = study.collect(by_distance(lambda a, b: abs(int(a) - int(b))), source="gap", progress=False)
        >>> study.analyze().exact
        True
        """
        from triplet_pald.fits.from_answers import AnalysisOptions
        from triplet_pald.operations.analysing import analyze_study

        if sources is not None and not isinstance(sources, str):
            sources = list(sources)
        options = AnalysisOptions(method, sources, camp, seed, cluster)
        result = analyze_study(self.database, self.id, options, features)
        if not sources and camp is None and features is None:
            self._last_result = result
        return result

    def status(
        self,
        *,
        sources: "Sources" = None,
        level: float = DEFAULT_LEVEL,
        answers_per_participant: int | None = None,
        cost_per_participant: float | None = None,
        cost_per_answer: float | None = None,
        seed: int = 0,
    ) -> "Status":
        """Say how well the groups are known, and forecast what it takes to know them better.

        Parameters
        ----------
        sources : str or list of str, optional
            The sources to use, as in `analyze`.
        level : float, default 0.9
            The aim, between 0 and 1: how well the main groups should agree with the true ones, as an adjusted
            Rand index.
        answers_per_participant : int, optional
            How many answers a further participant gives. By default this is the survey's length, or else
            the mean so far.
        cost_per_participant : float, optional
            What a further participant costs. By default this is the survey's own setting.
        cost_per_answer : float, optional
            What a further answer or call costs.
        seed : int, default 0
            Seeds the model's random draws.

        Returns
        -------
        Status
            The agreement so far, and the answers, participants and cost of reaching `level`.

        Examples
        --------
        >>> Study().status().advice
        'There are no answers yet. A rehearsal helps to plan.'
        """
        from triplet_pald.fits.from_answers import AnalysisOptions, NoAnswersError
        from triplet_pald.operations.analysing import analyze_study
        from triplet_pald.operations.status import Prices, status_of

        if sources is not None and not isinstance(sources, str):
            sources = list(sources)
        options = AnalysisOptions(sources=sources, seed=seed)
        try:
            result = analyze_study(self.database, self.id, options, needs_answers=True)
        except NoAnswersError:
            result = None
        prices = Prices(answers_per_participant, cost_per_participant, cost_per_answer)
        return status_of(result, len(self.items), level, prices)

    def exclude(self, source: str, reason: str) -> None:
        """Leave a source out of analyses. Its answers stay stored.

        Parameters
        ----------
        source : str
            The source's name.
        reason : str
            Why it is left out. This is kept with the study, and is part of its exports.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.import_answers({"head": ["cat"], "winner": ["dog"], "loser": ["eel"]}, answered_by="p1")
        >>> study.exclude("p1", "failed both checks")
        >>> study.sources[0].exclusion
        'failed both checks'
        """
        from triplet_pald.operations.erasing import erased_names

        if not reason.strip():
            raise InputError(f"Give the reason for excluding {source!r}. It is kept with the study.")
        with self.database.writing() as connection:
            reason = erased_names(connection, self.id).redact(reason.strip())
            studies.set_exclusion(connection, self.id, source, reason)

    def restore(self, source: str) -> None:
        """Undo `exclude`. To put a backup back, use the command ``triplet-pald restore``.

        Parameters
        ----------
        source : str
            The source's name.

        Examples
        --------
        >>> study = Study()
        >>> _ = study.import_answers({"head": ["cat"], "winner": ["dog"], "loser": ["eel"]}, answered_by="p1")
        >>> study.exclude("p1", "too quick")
        >>> study.restore("p1")
        >>> study.sources[0].exclusion is None
        True
        """
        with self.database.writing() as connection:
            studies.set_exclusion(connection, self.id, source, None)

    def erase(self, source: str) -> None:
        """Delete a source and its answers for good. Importing an old file does not bring them back.

        Its name and platform id are also blanked out in other sources' reasons for exclusion and in the
        labels of imports. Backups and exports that were made earlier still hold them.

        Parameters
        ----------
        source : str
            The source's name.

        Warns
        -----
        UserWarning
            If the source is erased, but old copies could not be cleared from the database's files, as on a
            full disk. Erasing the same name again clears them.

        Examples
        --------
        >>> study = Study()
        >>> table = {"head": ["cat"], "winner": ["dog"], "loser": ["eel"], "source": ["p1"]}
        >>> _ = study.import_answers(table)
        >>> study.erase("p1")
        >>> study.import_answers(table).erased, study.sources
        (1, [])
        """
        from triplet_pald.operations.erasing import erase

        erase(self.database, self.id, source)

    def export(
        self, path: str | os.PathLike[str], *, pseudonyms: bool | None = None, force: bool = False
    ) -> int:
        """Write the answers as a table, or the whole study as an archive.

        Parameters
        ----------
        path : str or path
            The file, whose suffix chooses the format. A plain ".zip" is an archive, with the items, their
            media and their features. The file is no more readable than the study's own.
        pseudonyms : bool, optional
            Whether people are named by pseudonyms. By default they are in an archive, and not in a table.
        force : bool, default False
            Whether to replace a file that triplet-pald did not write, or that has changed since.

        Returns
        -------
        int
            The number of triplets written. A table has a row for each, with the kind, the options and the
            picks of its answer: see `Triplets.to_frame`.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> study = Study()
        >>> _ = study.import_answers({"head": ["cat"], "winner": ["dog"], "loser": ["eel"]})
        >>> with TemporaryDirectory() as folder:
        ...     study.export(f"{folder}/answers.csv")
        1
        """
        from triplet_pald.operations.exporting import export

        return export(self.database, self.id, self.name, path, pseudonyms, force).triplets

    def close(self) -> None:
        """Release the database. This also happens at the end of a ``with`` block, and on exit."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {len(self.items):,} items>"

    def _follow_items(self, progress: Progress) -> None:
        with self.database.reading() as connection:
            has_features = feature_vectors.stored_space(connection, self.id) is not None
        if has_features:
            from triplet_pald.operations.adding_features import follow_items

            follow_items(self.database, self.id, progress)

    def _keep_group_numbers(self) -> None:
        """Before the study changes, store the numbers that its groups were last seen under.

        `analyze` cannot store them itself, since reading never writes.
        """
        if self._last_result is not None and (numbers := self._last_result.shown_groups()):
            with self.database.writing() as connection:
                studies.set_group_numbers(connection, self.id, numbers)
        self._last_result = None


def import_into(location: Location, table: Any, *, name: str | None = None, **options: Any) -> "Imported":
    """Import answers into a study that is begun only once the table has been read without an error.

    Parameters
    ----------
    location, name
        The study, as for `Study`.
    table, **options
        The answers, as for `Study.import_answers`.

    Returns
    -------
    Imported
        What the import did.

    Examples
    --------
    >>> import_into(None, {"head": ["cat"], "winner": ["dog"], "loser": ["eel"]}).added
    1
    """
    from triplet_pald.operations import importing

    return importing.import_into(location, name, table, options)


def back_up(location: Location, file: str | os.PathLike[str], *, force: bool = False) -> None:
    """Copy a whole database, as of one moment, to a new SQLite file. People can go on answering meanwhile.

    Parameters
    ----------
    location : str or path
        The database, as for `Study`.
    file : str or path
        The backup, which is no more readable than the database. It never replaces a study.
    force : bool, default False
        Whether to replace a file of that name that is no study.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder, Study(f"{folder}/study.db"):
    ...     back_up(f"{folder}/study.db", f"{folder}/monday.db")
    ...     restore_backup(f"{folder}/again.db", f"{folder}/monday.db")
    """
    from triplet_pald.store import backups

    with closing(Database(location, create=False)) as database:
        backups.back_up(database, Path(file).expanduser(), force=force)


def restore_backup(location: Location, file: str | os.PathLike[str]) -> Path | None:
    """Put a backup in the place of a database. See `back_up` for an example.

    Parameters
    ----------
    location : str or path
        An SQLite file, which may be damaged or missing but not in use, or an empty PostgreSQL database.
    file : str or path
        The backup.

    Returns
    -------
    Path or None
        The new name of the file that was replaced, if there was one.
    """
    from triplet_pald.store import backups

    return backups.restore(Path(file).expanduser(), location)
