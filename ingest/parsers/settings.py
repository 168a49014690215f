from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A table of ciwatch.toml. A misspelt key is an error, since ignoring it would mislead."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def laid_over(upper: Any, lower: Any) -> Any:
    """Lists of tables are joined, with the upper first. Of anything else that both set, the upper holds."""
    if isinstance(upper, Settings):
        both = {name: laid_over(getattr(upper, name), getattr(lower, name)) for name in upper.model_fields_set}
        return lower.model_copy(update=both)
    if isinstance(upper, tuple) and all(isinstance(item, Settings) for item in (*upper, *lower)):
        return upper + lower
    return upper
