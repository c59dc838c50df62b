"""The report of an import of sources."""

from knowlvcs.exchange.merge_report import MergeReport
from knowlvcs.results import Result


class Found(Result, frozen=True):
    """The files of one kind of source. The paths of those in the project are relative to its root."""

    format: str
    title: str
    paths: list[str]


class Missing(Result, frozen=True):
    """An active item whose section or file is gone."""

    id: str
    title: str
    source: str


class SourcesReport(MergeReport, frozen=True):
    """`changes` lists them all, and `private` has the ids of those that stay on this machine."""

    sources: list[Found] = []
    private: list[str] = []
    missing: list[Missing] = []
    notes: list[str] = []
