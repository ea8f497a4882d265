"""Gives a folder a second name. The build runs it, as `link_folder.py FOLDER NAME`."""

import os
import subprocess
import sys
from pathlib import Path

folder, name = map(Path, sys.argv[1:])
name.parent.mkdir(parents=True, exist_ok=True)
if os.path.lexists(name):
    name.unlink()
if sys.platform == "win32":
    subprocess.run(["cmd", "/c", "mklink", "/J", name, folder], check=True)  # Unlike a link, it takes no privilege.
else:
    name.symlink_to(folder)
