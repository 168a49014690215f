from tests.support.training import wandb

__all__ = ["wandb"]
