"""Usage: clang_commands.py BUILD

Writes BUILD/clang/compile_commands.json: the build's own, with nvcc's commands respelled so that clang reads them.
"""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path


def for_clang(nvcc_command: str, source: str) -> list[str]:
    toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1]
    arguments = shlex.split(re.sub("-isystem[ =]", "-isystem", nvcc_command).replace("-Xcompiler=", ""))
    return [
        *("clang++", "-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"),
        *(argument for argument in arguments if argument.startswith(("-I", "-D", "-isystem", "-idirafter", "-std="))),
        f"-isystem{toolkit}/include/cccl",
        source,
    ]


def main() -> None:
    build = Path(sys.argv[1])
    commands = json.loads((build / "compile_commands.json").read_text())
    for entry in commands:
        if entry["file"].endswith(".cu"):
            entry["command"] = shlex.join(for_clang(entry["command"], entry["file"]))
    (build / "clang").mkdir(exist_ok=True)
    (build / "clang/compile_commands.json").write_text(json.dumps(commands))


if __name__ == "__main__":
    main()
