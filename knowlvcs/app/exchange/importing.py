"""import, of any paths: what a team has already written, or one export or bundle.

The importers and the code for bundles are loaded late, since an export needs neither.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from knowlvcs.app.writing import writing
from knowlvcs.crew import one_crew
from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.drafts.report import Found, SourcesReport
from knowlvcs.exchange.input_file import InputFile
from knowlvcs.exchange.jsonl.frame import FORMAT_NAME, Frame
from knowlvcs.exchange.jsonl.reader import ImportOptions, import_jsonl
from knowlvcs.exchange.merge_report import MergeReport, with_broken_rules
from knowlvcs.hints import Message, Option
from knowlvcs.knowledge.fields import check_choice
from knowlvcs.objects.pack import AGE_MAGIC, MAGIC
from knowlvcs.projections.files.projection import catch_up_files
from knowlvcs.store.merge.heads import check_policy
from knowlvcs.store.project import Project

if TYPE_CHECKING:
    from knowlvcs.exchange.importers.listing import Sources

__all__ = ["Found", "ImportOptions", "SourcesReport"]

_HEADER_SIZE = 200


def found_sources(root: Path) -> list[Found]:
    """What `import .` would read in a project. It is only a suggestion, so it never fails."""
    from knowlvcs.exchange.importers.listing import discover

    found: dict[str, Found] = {}
    with suppress(Exception):
        for kind, path in discover(root):
            source = found.setdefault(kind.NAME, Found(kind.NAME, kind.TITLE, []))
            source.paths.append((path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
    return list(found.values())


def _is_export(path: Path, root: Path) -> bool:
    """Whether it is for the reader of exports and bundles, which also says what is wrong with an unknown file."""
    if not os.path.isfile(path):
        return not os.path.isdir(path)  # A pipe can be read only once.
    with path.open("rb") as file:
        start = file.read(_HEADER_SIZE)
    if start.startswith((MAGIC[:4], AGE_MAGIC)) or (
        start.startswith(b"{") and f'"{FORMAT_NAME}"'.encode() in start
    ):
        return True
    from knowlvcs.exchange.importers.interface import SourceFile
    from knowlvcs.exchange.importers.listing import kind_of, placed_in

    return kind_of(SourceFile(placed_in(root, path), root)) is None


def _refuse_options(options: ImportOptions, sources: "Sources") -> None:
    from knowlvcs.exchange.importers import knowl_db, vault

    formats = list(sources.files)
    is_database = formats == [knowl_db.NAME]
    unfit = {
        "ignore-checksum": options.ignore_checksum,
        "repair-content-hash": options.repair_content_hash and not is_database,
        "mine": options.mine and not is_database,
        "on-divergence": options.policy != "newer" and not is_database,
    }
    for name in (name for name, is_given in unfit.items() if is_given):
        raise InvalidInputError(
            Message(Option(name), f" does not apply to these sources ({', '.join(formats)})."),
            "Nothing was imported. Leave it out.",
        )
    if options.local and any(map(vault.is_edited, sources.files.get(vault.NAME, ()))):
        raise InvalidInputError(
            Message(Option("local"), " does not apply to pages of the vault, whose items are shared."),
            "Nothing was imported. Import the pages without it first.",
        )


def _import_sources(
    project: Project, paths: Sequence[Path], root: Path, options: ImportOptions, file_format: str | None
) -> MergeReport:
    from knowlvcs.exchange.drafts.applying import import_sources, read_all
    from knowlvcs.exchange.importers import knowl_db, listing, vault

    if file_format is not None:
        check_choice(file_format, "The format", listing.FORMATS)
    sources = listing.collect(paths, root, file_format)
    _refuse_options(options, sources)
    reading = read_all(sources)
    with writing(project, "import", dry_run=options.dry_run, allow_secret=options.allow_secret) as write:
        report = import_sources(write, sources, reading, root, options)
    if report.applied and not write.moved and vault.NAME in sources.files:
        catch_up_files(project)  # A page may have waited for this import, though it changed nothing.
    for file in sources.files.get(knowl_db.NAME, ()) if report.applied else ():
        knowl_db.after_import(project, file)
    return with_broken_rules(project, report)


def import_from(project: Project, file: BinaryIO, options: ImportOptions) -> MergeReport:
    """All of the file is taken in one write, or none of it."""
    check_policy(options.policy)
    source = InputFile(file)
    if not source.is_bundle:
        frame = Frame(source, ignore_checksum=options.ignore_checksum)
        with (
            one_crew(),
            writing(project, "import", dry_run=options.dry_run, allow_secret=options.allow_secret) as write,
        ):
            report = import_jsonl(write, frame, options)
    elif options.mine or options.repair_content_hash or options.ignore_checksum:
        raise InvalidInputError(
            "--mine, --repair-content-hash and --ignore-checksum are for JSONL, and this file is a bundle."
        )
    elif options.local:
        raise InvalidInputError(
            "--local does not apply to a bundle, whose history is shared.", "Import a JSONL export instead."
        )
    else:
        from knowlvcs.app.exchange.bundles import import_bundle

        report = import_bundle(project, source.pack(project.folder), file, options)
    return with_broken_rules(project, report)


def import_paths(
    project: Project,
    paths: Sequence[Path],
    options: ImportOptions | None = None,
    file_format: str | None = None,
) -> MergeReport:
    """Take all of the paths in one write, or none of them. For sources, the report is a `SourcesReport`."""
    options, root = options or ImportOptions(), project.checkout
    check_policy(options.policy)
    if len(paths) == 1 and file_format is None and _is_export(paths[0], root):
        with paths[0].open("rb") as file:
            return import_from(project, file, options)
    return _import_sources(project, paths, root, options, file_format)
