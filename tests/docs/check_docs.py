"""Each C++ block in the manual is a run of lines from a file that is compiled, and each link leads somewhere."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def unindented(text):
    return "\n" + "\n".join(line.strip() for line in text.splitlines()) + "\n"


sources = [
    unindented(path.read_text())
    for folder in ("examples", "tests", "packaging")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".h", ".cc", ".cu", ".cuh") and ".pixi" not in path.parts
]
faults = []
for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
    text = page.read_text()
    for block in re.findall(r"^```(?:cpp|c\+\+|cuda)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        if not any(unindented(block) in source for source in sources):
            faults.append(f"{page}: no example or test holds the block that starts: {block.splitlines()[0]}")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        if not (page.parent / target).exists():
            faults.append(f"{page}: the link to {target} leads nowhere")
sys.exit("\n".join(faults) or 0)
