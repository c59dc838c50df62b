"""init, status and config: a project as a whole."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from knowlvcs.checkout.git import git_top
from knowlvcs.errors import KnowlError
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import SKILLS
from knowlvcs.paths import typed_address, typed_path, with_home
from knowlvcs.projections.files.placing import CHECKOUTS_LOCK_FILE
from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search.broken_rules import broken_in
from knowlvcs.refs.ancestry import compare
from knowlvcs.refs.names import HISTORIES, read_ref, remote_ref
from knowlvcs.results import Result
from knowlvcs.store import location
from knowlvcs.store.config import REMOTES_FILE, SETTINGS, parse_value, read_json_object
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project
from knowlvcs.store.view import View
from knowlvcs.upkeep import updates

__all__ = ["SETTINGS"]

# The locks that catching up takes.
CATCH_UP_LOCKS = ("index.lock", CHECKOUTS_LOCK_FILE)


class Initialized(Result, frozen=True):
    root: str
    store: str
    created: bool
    knowl_database: str | None


def init(
    start: Path, host: Host | None = None, *, here: bool = False, git_drivers: bool = False
) -> Initialized:
    """Make a store, unless the project has one. Without `here`, it goes at the top of the git repository."""
    from knowlvcs.checkout.git_drivers import attributes_file, install_drivers

    attributes = attributes_file(start) if git_drivers else None
    with Project(location.for_new_store(start, here=here), host) as project:
        created = project.create()
    if attributes:
        install_drivers(attributes)
    knowl = project.knowl_database()
    return Initialized(str(project.root), str(project.folder), created, str(knowl) if knowl else None)


def root_of(start: Path) -> Path:
    """The project's root, or where there is no store, `start` itself."""
    with suppress(KnowlError, OSError):
        return location.find(start).root
    return start


def checkout_root(start: Path, project: Project | None = None, *, here: bool = False) -> Path:
    """The root of a project, or of the one that `init` would make. In a git worktree, that worktree's root."""
    where, top = project or location.for_new_store(start, here=here), git_top(start.resolve())
    if top and (top / ".git").is_file() and not where.root.is_relative_to(top):
        return top if location.for_new_store(top).folder == where.folder else where.root
    return where.root


def check_opens(project: Project) -> None:
    with project.read() as view:
        list(view)


def catch_up_now(project: Project) -> None:
    """Bring the index and the derived files up to date, so that the next read need not."""
    from knowlvcs.projections.files.projection import catch_up_files

    with_index(project, lambda _: None)
    catch_up_files(project)


def load_model(project: Project) -> None:
    from knowlvcs.projections.vectors.project_vectors import warm_up

    warm_up(project)


class Standing(Result, frozen=True):
    """How main compared with a remote at the last contact. The counts are None before any exchange."""

    name: str
    ahead: int | None
    behind: int | None


class Status(Result, frozen=True):
    root: str
    store: str
    head: str | None
    items: int
    by_status: dict[str, int]
    by_category: dict[str, int]
    private: int
    skills: int
    conflicts: int
    remotes: list[Standing]
    update: updates.Update | None = None


def _standing(view: View, name: str) -> Standing:
    if not (theirs := read_ref(view.txn, remote_ref(name))):
        return Standing(name, None, None)
    comparison = compare(view.txn, view.shared.head, theirs)
    return Standing(name, comparison.ahead, comparison.behind)


def status(project: Project) -> Status:
    tally, conflicts = with_index(
        project, lambda index: (index.tally(), index.conflict_count() + len(broken_in(index)))
    )
    by_status, by_category = Counter[str](), Counter[str]()
    for _, category, item_status, count in tally:
        by_status[item_status] += count
        by_category[category] += count
    with project.read() as view:
        head = view.shared.head
        remotes = [_standing(view, name) for name in read_json_object(project.folder / REMOTES_FILE)]
        skills = sum(is_live(record) for _, record in view.shared.state.records(SKILLS))
    return Status(
        str(project.root),
        str(project.folder),
        head.hex() if head else None,
        by_status.total(),
        dict(by_status),
        dict(by_category),
        sum(count for number, _, _, count in tally if not HISTORIES[number].travels),
        skills,
        conflicts,
        remotes,
        updates.newer_release(project),
    )


class SettingValue(Result, frozen=True):
    not_in_json = ("isDefault",)

    key: str
    value: object
    is_default: bool


def get_setting(project: Project, key: str) -> SettingValue:
    config = project.config
    return SettingValue(key, config[key], key not in config.given)


def _with_typed_path(root: Path, key: str, value: str) -> str:
    """Resolve a typed path as it is set, so that a setting which is already stored keeps its meaning."""
    from knowlvcs.projections.vectors.model_files import is_hub_name
    from knowlvcs.projections.vectors.models import MODEL

    if key == updates.URL:
        updates.check_url(address := typed_address(value))
        return address
    if not (key.endswith(".path") or (key == MODEL and not is_hub_name(value))):
        return value
    path = typed_path(value, root)
    with_home(path)
    return f"./{path}" if key == MODEL and is_hub_name(path) else path


def set_setting(project: Project, key: str, words: list[str] | None) -> SettingValue:
    """`words` are the value as it was typed. None returns the setting to its default."""
    from knowlvcs.projections.files.projection import catch_up_files, check_path

    value = None if words is None else parse_value(key, words)
    if isinstance(value, str):
        value = _with_typed_path(project.root, key, value)
    check_path(project, key, value)
    project.config.set(key, value)
    catch_up_files(project)
    return get_setting(project, key) if key in SETTINGS else SettingValue(key, None, True)
