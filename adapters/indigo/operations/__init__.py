"""What `query_platform` and `manage_platform` offer for Indigo."""

from adapters.indigo.operations import companion_edits, companion_queries, scripts, without_companion  # noqa: F401  (They fill the table.)
from adapters.indigo.operations.table import OPERATIONS

__all__ = ["OPERATIONS"]
