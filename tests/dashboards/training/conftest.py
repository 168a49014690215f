from tests.support.training import lab, wandb

__all__ = ["lab", "wandb"]
