"""Model files. docs/model-files.md is the schema; these modules translate between it and today's classes.

Every later release must read every file, so a key is never renamed or given a new meaning, whatever the classes do.
"""

from lissom.storage.archive import open_model, write_model
from lissom.storage.gam import read_gam, write_gam
from lissom.storage.local import read_local, write_local

__all__ = ["open_model", "read_gam", "read_local", "write_gam", "write_local", "write_model"]
