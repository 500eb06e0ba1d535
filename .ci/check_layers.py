"""Fails on an include or a declaration that runs against the layout in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMPONENTS = {"gather", "lookup", "graph", "launch", "call_module"}
BUILT_ON = {"lookup": {"gather"}, "interop": COMPONENTS}
FRONT_HEADERS = {
    "cluster": "graph",
    "dedup": "graph",
    "disk_store": "launch",
    "encapsulate": "graph",
    "version": "core",
}
OPTIONAL_LIBRARY = re.compile(r"(unsupported/)?Eigen/|dlpack/|google/protobuf/|flatbuffers/|nlohmann/|CLI/")
CUDA_HEADER = re.compile(r"cuda|cub/|thrust/|.*\.cuh$")
DETAIL_NAMESPACE = re.compile(r"^namespace ((?:xjit::)?detail\S*) \{$.*?^\}  // namespace \1$", re.M | re.S)
XJIT_NAMESPACE = re.compile(r"^namespace xjit \{$(.*?)^\}  // namespace xjit$", re.M | re.S)
COMMENT_OR_DIRECTIVE = re.compile(r"//.*|^#.*", re.M)


def includes(text: str) -> list[str]:
    return re.findall(r'^\s*#\s*include [<"](.+?)[>"]', text, re.M)


def sources(folder: str) -> Iterator[Path]:
    return (path for path in sorted((ROOT / folder).rglob("*")) if path.suffix in (".h", ".cc", ".cu", ".cuh"))


def layer_of(header: str) -> str:
    """The folder that a header such as xjit/dedup.h or xjit/graph/graph.h belongs to."""
    name = Path(header.split("/")[1]).stem
    return FRONT_HEADERS.get(name, name)


def include_fault(header: str, included: str) -> str | None:
    layer = layer_of(header)
    if CUDA_HEADER.match(included) and not header.endswith(".cuh"):
        return "only .cuh files include CUDA"
    if OPTIONAL_LIBRARY.match(included) and layer != "interop":
        return "only interop includes an optional library"
    if included.startswith("xjit/"):
        allowed = {layer, "core"} | BUILT_ON.get(layer, set())
        return None if layer_of(included) in allowed else f"{layer} may not include {layer_of(included)}"
    if ".." in included or included.startswith(("tools/", "tests/", "examples/", "bench/")):
        return "the library includes nothing of the project's outside include/"
    return None


def declares_public_names(text: str) -> bool:
    public = "".join(XJIT_NAMESPACE.findall(DETAIL_NAMESPACE.sub("", text)))
    return bool(COMMENT_OR_DIRECTIVE.sub("", public).strip())


def library_faults() -> Iterator[str]:
    for path in sources("include"):
        header, text = path.relative_to(ROOT / "include").as_posix(), path.read_text()
        for included in includes(text):
            if reason := include_fault(header, included):
                yield f"{header} includes {included}: {reason}"
        depth = header.count("/")
        if depth > 2 and declares_public_names(text):
            yield f"{header} is internal, but declares a name outside the namespace detail"
        if depth == 2 and not declares_public_names(text):
            yield f"{header} declares no public name, so it belongs in a subfolder"


def user_faults() -> Iterator[str]:
    """The command and the examples use the library as any program does: by the headers that the manual lists."""
    listed = set(re.findall(r"<(xjit/[\w/.]+)>", (ROOT / "docs/install.md").read_text()))
    for path in (*sources("tools"), *sources("examples"), *sources("packaging")):
        name, text = path.relative_to(ROOT), path.read_text()
        for included in includes(text):
            if included.startswith("xjit/") and included not in listed:
                yield f"{name} includes {included}, which docs/install.md does not list"
        if re.search(r"(?<![\w:])(xjit::)?detail::", text):
            yield f"{name} uses the namespace detail"


if __name__ == "__main__":
    sys.exit("\n".join((*library_faults(), *user_faults())) or 0)
