from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A table of ciwatch.toml. A misspelt key is an error, since ignoring it would mislead."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
