"""What an import or a pull reports, for a front end that needs the code of only one of them."""

from knowlvcs.exchange.merge_report import BranchNews, Counts, Landed, MergeReport
from knowlvcs.store.merge.heads import Divergence

__all__ = ["BranchNews", "Counts", "Divergence", "Landed", "MergeReport"]
