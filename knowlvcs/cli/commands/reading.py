"""list, show, evidence, query and context."""

from collections.abc import Iterator
from typing import Annotated

import typer

from knowlvcs.app import reading
from knowlvcs.app.reading import Filter, Listed
from knowlvcs.app.terms import fields, history_for
from knowlvcs.cli.completion import one_of
from knowlvcs.cli.options import AsJson, ItemArgument, Limit, Private, json_by_default, open_project, show
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.details import detail_lines, evidence_lines, item_line
from knowlvcs.cli.render.terminal import fit, paint, plural, safe, safe_lines

Category = Annotated[
    str | None, typer.Option(help="Only this category.", autocompletion=one_of(fields.CATEGORIES))
]
Status = Annotated[
    str, typer.Option(help="Only this status, or `all`.", autocompletion=one_of((*fields.STATUSES, "all")))
]
AsOf = Annotated[
    str | None, typer.Option(metavar="REV", help="As things stood at a commit, snapshot or date.")
]
Tags = Annotated[list[str] | None, typer.Option("--tag", "--tags", help="Only items with this tag.")]


def make_filter(category: str | None, status: str, tags: list[str] | None, stale: bool = False) -> Filter:
    return Filter(category, None if status == "all" else status, tags or (), stale)


def list_items(
    category: Category = None,
    status: Status = "active",
    tags: Tags = None,
    stale: Annotated[bool, typer.Option("--stale", help="Only items that are stale or need review.")] = False,
    unread: Annotated[
        bool, typer.Option("--unread", help="Only items never retrieved on this machine.")
    ] = False,
    as_of: AsOf = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List items, the most recently updated first.

    Example: knowl list --category decision --tag database
    """
    with open_project() as project:
        found = reading.list_items(
            project, make_filter(category, status, tags, stale), limit, unread=unread, as_of=as_of
        )
    if as_json:
        terminal.print_json_array(found)
    elif found:
        terminal.page(map(item_line, found))
    else:
        terminal.warn("No items match.")


def show_item(
    name: Annotated[str, typer.Argument(metavar="ID|REV", help="An item's id, or else a revision.")],
    at: Annotated[
        str | None, typer.Option(metavar="REV", help="The item as it was at a commit, snapshot or date.")
    ] = None,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Show an item, or a commit with what it changed.

    Example: knowl show 4aa5 --at HEAD~3
    """
    with open_project() as project:
        if at is None and reading.means_revision(project, name):
            from knowlvcs.cli.commands.log import show_commit

            show_commit(project, name, history_for(private), as_json)
            return
        detail = reading.get_item(project, name, at=at, retrieval=True)
    show(as_json, detail, detail_lines(detail))


def evidence(item_id: ItemArgument, as_json: AsJson = False) -> None:
    """List the files, commits, tests and people that bear on an item.

    Example: knowl evidence 4aa5
    """
    with open_project() as project:
        detail = reading.get_item(project, item_id)
    show(as_json, detail.evidence_json(), list(evidence_lines(detail.evidence)) or ["No evidence."])


def _result_lines(results: list[Listed]) -> Iterator[str]:
    for listed in results:
        yield item_line(listed)
        yield "    " + paint(fit(safe(" ".join(listed.item.content[:1000].split())), 4), "dim")
    if not results:
        yield "Nothing matches."


def query(
    words: Annotated[
        list[str], typer.Argument(metavar="TEXT...", help="A question, words or an identifier.")
    ],
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=0, help="At most this many.")
    ] = reading.DEFAULT_LIMIT,
    category: Category = None,
    status: Status = "active",
    tags: Tags = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Search the memory, best match first.

    Example: knowl query "when do the gates open?"
    """
    with open_project() as project:
        results = reading.query(project, " ".join(words), make_filter(category, status, tags), limit, as_of)
    show(json_by_default(as_json), results, _result_lines(results))


def context(
    token_budget: Annotated[int, typer.Option(min=1, help="About how many tokens it may fill.")],
    text: Annotated[str | None, typer.Option("--query", "--task", help="What the work is about.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the constraints, then the best matches, within a model's token budget.

    Example: knowl context --token-budget 2000 --query "refund rules"
    """
    with open_project() as project:
        packed = reading.context(project, token_budget, text)
    show(as_json, packed, safe_lines(packed.text)[:-1])
    if packed.omitted_constraints and not as_json:
        terminal.warn(f"{plural(packed.omitted_constraints, 'constraint')} did not fit the budget.")
