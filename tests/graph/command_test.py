"""Tests `xjit encapsulate`, and how it and `xjit dedup` write files. Usage: command_test.py XJIT"""

import contextlib
import ctypes
import json
import os
import resource
import signal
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


def padding(size):
    """An unknown field of a binary GraphDef or SavedModel, which is written out again."""
    length = bytes((size >> shift) & 127 | (128 if shift < 28 else 0) for shift in range(0, 35, 7))
    return b"\x7a" + length + bytes(size)


GRAPH = (
    node("x", "Placeholder", more='attr { key: "note" value { s: "größe 😀" } }')
    + node("a", "Neg", "x", cluster="c")
    + node("b", "Neg", "x", cluster="c")
    + node("y", "AddV2", "a", "b")
)
SAVED_MODEL = f"saved_model_schema_version: 1 meta_graphs {{ graph_def {{ {GRAPH} }} }}"


class InFolder(unittest.TestCase):
    command = "encapsulate"

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.put("in.pbtxt", GRAPH)

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def get(self, name):
        return (self.folder / name).read_bytes()

    def listing(self):
        return {path: path.is_file() and (path.stat().st_ino, path.stat().st_size) for path in self.folder.rglob("*")}

    def start(self, source, target, *options, memory=512 * MIB, file_size=None):
        def restrict():
            resource.setrlimit(resource.RLIMIT_CPU, (300, 300) if SANITIZED else (30, 30))
            if not SANITIZED:
                resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            if file_size is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
            if os.geteuid() == 0:  # Gives up the right to ignore permissions: PR_CAPBSET_DROP, CAP_DAC_OVERRIDE.
                ctypes.CDLL(None).prctl(24, 1)

        line = [XJIT, self.command, source, "-o", target, *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(line, cwd=self.folder, preexec_fn=restrict, encoding="utf-8", **pipes)

    def succeeds(self, *arguments):
        process = self.start(*arguments)
        output, errors = process.communicate()
        self.assertEqual((process.returncode, errors), (0, ""))
        return output

    def fails(self, message, *arguments, status=2, **limits):
        """Also checks that no file or folder has come, gone or changed."""
        before = self.listing()
        process = self.start(*arguments, **limits)
        output, errors = process.communicate()
        self.assertEqual(process.returncode, status, errors)
        self.assertIn(message, errors)
        self.assertEqual(self.listing(), before)
        return output


class Encapsulate(InFolder):
    CONFLICT = node("v", "VarHandleOp", device="/cpu:1") + node(
        "r", "ReadVariableOp", "v", cluster="c", device="/cpu:0"
    )

    def test_the_report_gives_each_launch_with_its_device_and_why(self):
        self.put("in.pbtxt", self.CONFLICT)
        self.assertEqual(
            self.succeeds("in.pbtxt", "out.pb", "--soft-placement"),
            "Nodes: 2 before, 3 after\nLaunch c on /device:CPU:1: variable v is on /device:CPU:1\n"
            "  members: 1\n  resources: v\n  results: r\n  overridden: r asked for /cpu:0\n",
        )
        report = json.loads(self.succeeds("in.pbtxt", "out.pb", "--soft-placement", "--json"))
        self.assertGreater(report.pop("pass_ms"), 0)
        launch = {"name": "c", "device": "/device:CPU:1", "why": "variable v is on /device:CPU:1", "function": "c_body"}
        launch |= {"members": 1, "constants": [], "arguments": [], "resources": ["v"], "results": ["r"]}
        launch |= {"overridden": [{"node": "r", "device": "/cpu:0"}]}
        totals = {"nodes_before": 2, "nodes_after": 3, "left_outside": [], "clustered_in_functions": 0}
        self.assertEqual(report, totals | {"launches": [launch]})

    def test_a_refusal_exits_with_1_and_writes_nothing(self):
        self.put("in.pbtxt", self.CONFLICT)
        self.assertEqual(self.fails("variable v is on /device:CPU:1", "in.pbtxt", "in.pbtxt", status=1), "")
        self.put("in.pbtxt", GRAPH + node("z", "Neg", "y", cluster="c"))
        report = json.loads(self.fails("-> y -> z (in c)", "in.pbtxt", "out.pb", "--json", status=1))
        self.assertEqual(report["refused"], "reentered")

    def test_bad_input_exits_with_2(self):
        self.fails("cannot keep 'ghost'", "in.pbtxt", "out.pb", "--keep", "ghost")
        self.put("model.onnx", b"\x08\x08\x3a\x00")
        self.fails("the wrong kind of file", "model.onnx", "out.onnx")

    def test_a_second_run_finds_nothing_to_do(self):
        self.succeeds("in.pbtxt", "once.pb")
        self.assertIn("No launches", self.succeeds("once.pb", "twice.pb"))
        self.assertEqual(self.get("twice.pb"), self.get("once.pb"))

    def test_names_reach_the_terminal_as_text(self):
        self.put("in.pbtxt", node(r"\033[2J", "Const") + node("a", "Neg", r"\033[2J", cluster="c"))
        self.assertIn(r"arguments: \x1b[2J", self.succeeds("in.pbtxt", "out.pb"))

    def test_kept_members_have_a_limited_number_of_outputs(self):
        def unpack(count):
            more = f'attr {{ key: "num" value {{ i: {count} }} }}'
            self.put("in.pbtxt", node("x", "Const") + node("a", "Unpack", "x", cluster="c", more=more))

        unpack(2 + 2**18)
        self.succeeds("in.pbtxt", "out.pb")
        for count in (3 + 2**18, 2**62):
            unpack(count)
            self.fails("the kept members have more than 262146 outputs", "in.pbtxt", "out.pb")


class WritingOfEncapsulate(InFolder):
    def clean(self):
        self.assertIn("Nodes: 4 before, 3 after", self.succeeds("in.pbtxt", "clean.pb"))
        return self.get("clean.pb")

    def test_text_saved_on_windows_gives_the_same_result(self):
        clean = self.clean()
        windows = "# Größe\r\n" + GRAPH.replace("\n", "\r\n")
        marked = ("\ufeff" + windows).encode
        for content in (windows.encode(), marked("utf-8"), marked("utf-16-le"), marked("utf-16-be")):
            self.put("WINDOWS.PBTXT", content)
            self.succeeds("WINDOWS.PBTXT", "out.pb")
            self.assertEqual(self.get("out.pb"), clean)
        for content in (marked("utf-16-le")[:-1], marked("utf-16-le") + b"\x00\xdc", marked("utf-32-le")):
            self.put("broken.pbtxt", content)
            self.fails("save it as UTF-8", "broken.pbtxt", "out.pb")

    def test_a_comment_ends_at_any_line_end(self):
        clean = self.clean()
        for end in ("\n", "\r\n", "\r"):
            for comment in ("# A node.", "# Pasted from a terminal.\x1b[0m"):
                self.put("ends.pbtxt", GRAPH.replace("node {", comment + "\nnode {").replace("\n", end).encode())
                self.succeeds("ends.pbtxt", "out.pb")
                self.assertEqual(self.get("out.pb"), clean)

    def test_a_stray_control_character_in_text_is_located(self):
        for stray in ("\0", "\x1b[0m"):
            self.put("stray.pbtxt", GRAPH.replace("\n", "\n" + stray, 1))
            self.fails("wrong at line 2, column 1: Invalid control characters", "stray.pbtxt", "out.pb")

    def test_a_path_may_have_spaces_and_any_letters(self):
        self.put("my models/größe 模型.pbtxt", GRAPH)
        self.succeeds("my models/größe 模型.pbtxt", "my models/ответ 1.pb")
        self.assertEqual(self.get("my models/ответ 1.pb"), self.clean())
        self.fails("cannot read нет такого.pb", "нет такого.pb", "out.pb")

    def test_input_past_a_limit_is_refused(self):
        os.truncate(self.folder / "in.pbtxt", 2**31)
        self.fails("the file has 2 GiB or more", "in.pbtxt", "out.pb")
        self.put("deep.pbtxt", "node { " + "attr { value { func { " * 100_000)
        self.fails("too deep", "deep.pbtxt", "out.pb")

    @unittest.skipIf(SANITIZED, "a sanitizer cannot run under a cap on memory")
    def test_running_out_of_memory_is_an_error(self):
        self.put("large.pb", self.clean() + padding(64 * MIB))
        self.fails("out of memory", "large.pb", "out.pb", memory=128 * MIB)

    def test_a_full_disk_leaves_what_was_there(self):
        self.fails("cannot write out.pb: File too large", "in.pbtxt", "out.pb", file_size=64)
        self.fails("cannot write in.pbtxt: File too large", "in.pbtxt", "in.pbtxt", file_size=64)
        self.put("model/saved_model.pbtxt", SAVED_MODEL)
        self.put("model/assets/small", "small")
        self.fails("cannot write new/out/saved_model.pbtxt: File too large", "model", "new/out", file_size=64)
        self.put("model/variables/large", bytes(MIB))
        self.fails("cannot write new/out/variables/large: File too large", "model", "new/out", file_size=MIB // 2)

    def test_a_folder_that_is_missing_or_unwritable_is_named(self):
        self.fails("cannot write missing/out.pb: No such file or directory", "in.pbtxt", "missing/out.pb")
        self.put("model/saved_model.pbtxt", SAVED_MODEL)
        (self.folder / "locked").mkdir(0o555)
        self.fails("cannot write locked/out.pb: Permission denied", "in.pbtxt", "locked/out.pb")
        self.fails("cannot create locked/out: Permission denied", "model", "locked/out")

    def kill_while_writing(self, source, target, folder):
        """Whether the command was killed with a file open in `folder`."""
        with self.start(source, target) as process:
            while process.poll() is None:
                with contextlib.suppress(OSError):
                    if any(link.readlink().parent == folder for link in Path(f"/proc/{process.pid}/fd").iterdir()):
                        process.kill()
        return process.returncode == -signal.SIGKILL

    def test_a_kill_leaves_no_part_of_a_file(self):
        self.put("large.pb", self.clean() + padding(32 * MIB))
        self.put("model/saved_model.pbtxt", SAVED_MODEL)
        self.put("model/variables/large", self.get("large.pb"))
        self.succeeds("large.pb", "whole.pb")
        for source, target, written, whole in (
            ("large.pb", "one/out.pb", "one/out.pb", "whole.pb"),
            ("model", "two", "two/variables/large", "large.pb"),
        ):
            written = self.folder / written
            written.parent.mkdir(parents=True)
            for _ in range(50):
                written.unlink(missing_ok=True)
                if self.kill_while_writing(source, target, written.parent) and not written.exists():
                    break
            else:
                self.fail("no kill came in time")
            for path in written.parent.iterdir():
                self.assertTrue(path.name.startswith(".xjit-"))
                self.assertTrue(path.read_bytes() == self.get(whole) or not has_unnamed_files(written.parent))
            self.succeeds(source, target)
            self.assertTrue(written.read_bytes() == self.get(whole))


class WritingOfDedup(WritingOfEncapsulate):
    command = "dedup"


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


if __name__ == "__main__":
    unittest.main()
