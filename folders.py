"""Where a user's data, state and caches are kept: the XDG folders, on every system."""

from platformdirs.unix import Unix

FOLDERS = Unix("unbraid")
