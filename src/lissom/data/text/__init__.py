"""Tables in text files: `encoding` gives clean text, `header` finds the table, `types` picks its cells' `spellings`."""

from lissom.data.text.reader import TextFile

__all__ = ["TextFile"]
