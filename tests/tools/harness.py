"""Runs the command in a folder of its own, on small models. The first argument of a test script is the command."""

import ctypes
import json
import os
import resource
import stat
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

XJIT = Path(sys.argv.pop(1)).resolve()
SANITIZED = any(mark in XJIT.read_bytes() for mark in (b"__asan_init", b"__tsan_init"))  # These reserve terabytes.
MIB = 1 << 20


def node(name, op, *inputs, cluster="", device="", more=""):
    fields = [f'name: "{name}" op: "{op}" device: "{device}"', *(f'input: "{source}"' for source in inputs), more]
    fields += [f'attr {{ key: "{key}" value {{ type: DT_FLOAT }} }}' for key in ("T", "dtype")]
    fields += [f'attr {{ key: "_XlaCluster" value {{ s: "{cluster}" }} }}'] * bool(cluster)
    return "node {\n" + "\n".join(fields) + "\n}\n"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    """One field of a binary message: an integer, or a string or message made of `parts`."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(data)) + data


def padding(size):
    """An unknown field of a binary GraphDef or SavedModel, which is written out again."""
    return field(15, bytes(size))


GRAPH = (
    node("x", "Placeholder", more='attr { key: "note" value { s: "größe 😀" } }')
    + node("a", "Neg", "x", cluster="c")
    + node("b", "Neg", "x", cluster="c")
    + node("y", "AddV2", "a", "b")
)
SAVED_MODEL = f"saved_model_schema_version: 1 meta_graphs {{ graph_def {{ {GRAPH} }} }}"
BINARY_GRAPH = field(1, field(1, "x"), field(2, "Placeholder")) + field(
    1, field(1, "y"), field(2, "Neg"), field(3, "x")
)


def onnx_model(*graph):
    return field(1, 9) + field(7, *graph) + field(8, field(2, 18))


class InFolder(unittest.TestCase):
    command = "dedup"

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.put("in.pbtxt", GRAPH)

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def get(self, name):
        return (self.folder / name).read_bytes()

    def link(self, name, target):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).symlink_to(target)

    def files(self, folder):
        """The content of each file under `folder`, by name."""
        paths = (self.folder / folder).rglob("*")
        return {str(path.relative_to(self.folder / folder)): path.read_bytes() for path in paths if path.is_file()}

    def listing(self):
        found = {str(path.relative_to(self.folder)): path.lstat() for path in self.folder.rglob("*")}
        return {
            name: stat.S_ISDIR(entry.st_mode) or (entry.st_ino, entry.st_size, entry.st_mtime_ns)
            for name, entry in found.items()
        }

    def start(self, source, target, *options, memory=512 * MIB, file_size=None, **streams):
        def restrict():
            resource.setrlimit(resource.RLIMIT_CPU, (300, 300) if SANITIZED else (30, 30))
            if not SANITIZED:
                resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            if file_size is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
            if os.geteuid() == 0:  # Gives up the right to ignore permissions: PR_CAPBSET_DROP, CAP_DAC_OVERRIDE.
                ctypes.CDLL(None).prctl(24, 1)

        line = [XJIT, self.command, source, *([] if target is None else ["-o", target]), *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(line, cwd=self.folder, preexec_fn=restrict, encoding="utf-8", **pipes)

    def succeeds(self, *arguments):
        process = self.start(*arguments)
        output, errors = process.communicate()
        self.assertEqual((process.returncode, errors), (0, ""))
        return output

    def report(self, *arguments):
        return json.loads(self.succeeds(*arguments, "--json"))

    def changes(self, *arguments):
        """Succeeds, and gives the names that have come, gone or changed."""
        before = self.listing()
        self.succeeds(*arguments)
        return {name for name, _ in before.items() ^ self.listing().items()}

    def fails(self, message, *arguments, status=2, **limits):
        """Also checks that no file or folder has come, gone or changed."""
        before = self.listing()
        process = self.start(*arguments, **limits)
        output, errors = process.communicate()
        self.assertEqual(process.returncode, status, errors)
        self.assertIn(message, errors)
        self.assertEqual(errors.count("\n"), 1, errors)
        self.assertEqual(self.listing(), before)
        return output
