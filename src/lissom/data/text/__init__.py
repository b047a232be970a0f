"""Tables in text files: `header` finds the table, `reader` splits it, and `types` picks its cells' `spellings`."""
