"""The classes that users hold: thin faces over immutable fits."""
