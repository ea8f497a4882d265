"""A C compiler for `CC` under Wine: `wine_compiler.py PROGRAM ARGUMENTS...` runs a Linux program in this folder.

zig for Windows locks its files in a way that Wine lacks. Wine can start a Linux program, but cannot wait for it.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

here = Path.cwd()
folder = "/".join([os.environ["WINEPREFIX"], "dosdevices", here.drive.lower(), *here.parts[1:]])
script = f"cd {shlex.quote(folder)}; {shlex.join(sys.argv[1:])} >output 2>&1; echo $? >ending; mv ending status\n"
Path("compile.sh").write_text(script, newline="\n")
subprocess.run(["start.exe", "/unix", "/bin/sh", f"{folder}/compile.sh"], check=True)
while not Path("status").exists():
    time.sleep(0.02)
print(Path("output").read_text())
sys.exit(int(Path("status").read_text()))
