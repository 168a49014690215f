"""The shell: settings, commands, processes, login and the demo."""

__version__ = "0.1.0"
