"""Usage: expect_diagnostics.py SOURCE BUILD_DIR. Passes if clang warns on just the lines that SOURCE marks."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

source, build = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
entries = json.loads((build / "compile_commands.json").read_text())
[entry] = [entry for entry in entries if (build / entry["file"]).resolve() == source]
flags = ["-fsyntax-only", "-Wno-error", "-Qunused-arguments", "-DXJIT_MISUSE", "-Xclang", "-verify", "-MF", "/dev/null"]
sys.exit(subprocess.run(shlex.split(entry["command"]) + flags, cwd=build, check=False).returncode)
