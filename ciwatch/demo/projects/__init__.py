"""Seven simulated projects. Each module plants its own incidents with `tell(stage)`."""
