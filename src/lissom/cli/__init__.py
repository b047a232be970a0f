"""The `lissom` command. Each subcommand imports the library when it runs, so that help and mistakes are quick."""

from lissom.cli.app import main

__all__ = ["main"]
