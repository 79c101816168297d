"""Lists the files below a folder, and tells whether one has changed."""

import os
from pathlib import Path

type Stamp = tuple[int, int, int, int]


def list_files(root: Path) -> dict[str, os.stat_result]:
    """Return the regular files by relative name, in order. Like opm, skip linked folders."""
    if root.is_file():
        return {root.name: root.stat()}
    found, folders = {}, [""]
    while folders:
        folder = folders.pop()
        # Joined as text, since making a Path for each folder takes as long as listing it.
        with os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                if entry.name in (".git", ".DS_Store", "__pycache__"):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
                elif entry.is_file():
                    found[folder + entry.name] = entry.stat()
    return dict(sorted(found.items()))


def stamp(status: os.stat_result) -> Stamp:
    """Return what changes whenever a file is written or replaced."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
