"""Issues, comments and statuses on GitHub, each off unless configured.

Before creating anything it looks for its own marker, so a retry after a lost answer makes no duplicate. A `Written` row
keeps the content id of what was last written, so any change to a template's output rewrites what is already there.
"""

from dashboards.notify.write_back.issues import issues_kept_for, keep_issue, outdated_issues
from dashboards.notify.write_back.pull_requests import (
    commented_and_red_in,
    has_training_to_tell,
    keep_comment,
    writes_on_pull_requests,
)

__all__ = [
    "commented_and_red_in",
    "has_training_to_tell",
    "issues_kept_for",
    "keep_comment",
    "keep_issue",
    "outdated_issues",
    "writes_on_pull_requests",
]
