"""Tables in text files: `encoding` gives clean text, `header` finds the table, `types` says what its cells mean."""

from lissom.data.text.reader import TextFile

__all__ = ["TextFile"]
