"""What several editors share."""

from ciwatch.administration.editors import Input
from ciwatch.administration.reach import Reach
from ingest.config import matches
from ingest.models import Repository

PATTERNS = "One on each line; * and ? are wildcards."
REPOSITORIES = Input("repositories", "Repositories", PATTERNS, example="acme/*", splits_at_commas=True)

OF_REPOSITORIES = Reach(
    noun="repository",
    plural="repositories",
    things=Repository.objects.all,
    name_of=lambda repository: repository.full_name,
    is_matched=lambda entry, repository: matches(entry.repositories, repository.full_name),
    is_narrow=lambda entry: "repositories" in entry.model_fields_set,
)
