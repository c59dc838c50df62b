"""list, show, evidence, query and context."""

from collections.abc import Iterator
from typing import Annotated

import typer

from knowlvcs.app import reading
from knowlvcs.app.reading import Filter, Listed
from knowlvcs.app.terms import Project, fields, history_for
from knowlvcs.cli.invocation import Output, open_project
from knowlvcs.cli.options import AsJson, ItemArgument, Limit, Private, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.details import detail_lines, evidence_lines, item_line
from knowlvcs.cli.render.terminal import fit, paint, safe, safe_lines
from knowlvcs.plurals import plural

Category = Annotated[str | None, option("Only this category.", offers=fields.CATEGORIES)]
Status = Annotated[str, option("Only this status, or `all`.", offers=(*fields.STATUSES, "all"))]
AsOf = Annotated[str | None, option("As things stood at a commit, snapshot or date.", metavar="REV")]
Tags = Annotated[list[str] | None, option("--tag", "--tags", "Only items with this tag.")]


Paths = Annotated[
    list[str] | None,
    option("--path", "--paths", "Only items whose paths cover this file or folder.", metavar="PATH"),
]


def _filter(
    category: str | None, status: str, tags: list[str] | None, paths: list[str] | None, stale: bool = False
) -> Filter:
    return Filter(category, None if status == "all" else status, tags or (), stale, paths=paths or ())


def list_items(
    category: Category = None,
    status: Status = "active",
    tags: Tags = None,
    paths: Paths = None,
    stale: Annotated[bool, option("--stale", "Only items that are stale or need review.")] = False,
    unread: Annotated[bool, option("--unread", "Only items never retrieved on this machine.")] = False,
    as_of: AsOf = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List items, the most recently updated first.

    Example: knowl list --category decision --tag database
    """
    with open_project() as project:
        found = reading.list_items(
            project, _filter(category, status, tags, paths, stale), limit, unread=unread, as_of=as_of
        )
    if as_json:
        terminal.print_json_array(found)
    elif found:
        terminal.page(map(item_line, found))
    else:
        terminal.warn("No items match.")


def show_item(
    project: Project,
    name: Annotated[str, argument("ID|REV", "An item's id, or else a revision.")],
    at: Annotated[
        str | None, option("The item as it was at a commit, snapshot or date.", metavar="REV")
    ] = None,
    private: Private = False,
) -> Output:
    """Show an item, or a commit with what it changed.

    Example: knowl show 4aa5 --at HEAD~3
    """
    if at is None and reading.means_revision(project, name):
        from knowlvcs.cli.commands.past.log import commit_output

        return commit_output(project, name, history_for(private))
    detail = reading.get_item(project, name, at=at, retrieval=True, pending=True)
    return Output(detail, detail_lines(detail))


def evidence(project: Project, item_id: ItemArgument) -> Output:
    """List the files, commits, tests and people that bear on an item.

    Example: knowl evidence 4aa5
    """
    detail = reading.get_item(project, item_id, pending=True)
    return Output(detail.evidence_json(), list(evidence_lines(detail.evidence)) or ["No evidence."])


def _result_lines(results: list[Listed]) -> Iterator[str]:
    for listed in results:
        yield item_line(listed)
        yield "    " + paint(fit(safe(" ".join(listed.item.content[:1000].split())), 4), "dim")
    if not results:
        yield "Nothing matches."


def query(
    project: Project,
    words: Annotated[list[str] | None, argument("TEXT...", "A question, words or an identifier.")] = None,
    limit: Annotated[int, option("--limit", "-n", "At most this many.", min=0)] = reading.DEFAULT_LIMIT,
    category: Category = None,
    status: Status = "active",
    tags: Tags = None,
    paths: Paths = None,
    as_of: AsOf = None,
) -> Output:
    """Search the memory, best match first.

    Example: knowl query "when do the gates open?"
    """
    if not (words or paths):
        raise typer.BadParameter("Give TEXT to search for, or --path.")
    results = reading.query(
        project, " ".join(words or ()), _filter(category, status, tags, paths), limit, as_of
    )
    return Output(results, _result_lines(results), json_if_piped=True)


def context(
    project: Project,
    token_budget: Annotated[
        int | None, option("About how many tokens it may fill. Unset: hooks.maxTokens.", min=1)
    ] = None,
    text: Annotated[str | None, option("--query", "--task", "What the work is about.")] = None,
    paths: Annotated[
        list[str] | None,
        option("--path", "--paths", "A file or folder that the work touches.", metavar="PATH"),
    ] = None,
    as_json: AsJson = False,
) -> Output:
    """Print what applies to some files, the constraints and the best matches, within a model's token budget.

    Example: knowl context --token-budget 2000 --query "refund rules"
    """
    packed = reading.context(project, token_budget, text, paths or ())
    omitted = 0 if as_json else packed.omitted_constraints
    warning = f"{plural(omitted, 'constraint')} did not fit the budget." if omitted else None
    return Output(packed, safe_lines(packed.text)[:-1], warning=warning)
