"""An output is a whole model, or nothing is written; and no other file changes. Usage: output_test.py XJIT"""

import os
import signal
import subprocess
import unittest

from harness import BINARY_GRAPH, GRAPH, MIB, SAVED_MODEL, InFolder, field, node, onnx_model

BINARY_SAVED_MODEL = field(1, 1) + field(2, field(2, BINARY_GRAPH))
SIDE_FILES = {"variables/variables.index": b"index", "assets/words.txt": b"words", "metadata.json": b"{}"}


class OneFile(InFolder):
    def test_without_an_output_there_is_only_a_report(self):
        self.assertEqual(self.changes("in.pbtxt", None) | self.changes("in.pbtxt", os.devnull), set())
        self.assertIn("Nodes: 4 before, 3 after", self.succeeds("in.pbtxt", None))
        self.fails("-o needs a name", "in.pbtxt", "")

    def test_the_name_chooses_the_encoding_and_else_the_input_does(self):
        for source, target, text in (
            ("in.pbtxt", "a.PB", False),
            ("a.PB", "b.prototxt", True),
            ("a.PB", "c.v2", False),
            ("in.pbtxt", "d", True),
        ):
            self.assertEqual(self.changes(source, target), {target})
            self.assertEqual(self.get(target).startswith(b"node {"), text)
        self.put("text.pb", GRAPH)
        self.succeeds("text.pb", "./text.pb")
        self.assertEqual(self.get("text.pb"), self.get("d"))

    def test_a_name_that_means_another_format_is_refused(self):
        for name in ("o.json", "o.JSON", "o.onnx", "o.meta", "o.tflite", "o.pb.gz", "saved_model.pb"):
            self.fails(f"cannot write {name}: the name means", "in.pbtxt", name)

    def test_a_link_is_replaced_and_its_target_is_not(self):
        self.put("v1/model.pb", BINARY_GRAPH)
        for name, target in (("current.pb", "v1/model.pb"), ("to_input.pb", "in.pbtxt"), ("dangling.pb", "gone.pb")):
            self.link(name, target)
            self.assertEqual(self.changes("in.pbtxt", name), {name})
            self.assertFalse((self.folder / name).is_symlink())

    def test_a_replaced_file_keeps_its_permissions_and_a_read_only_one_stays(self):
        (self.folder / "in.pbtxt").chmod(0o640)
        self.succeeds("in.pbtxt", "in.pbtxt")
        self.assertEqual((self.folder / "in.pbtxt").stat().st_mode & 0o777, 0o640)
        (self.folder / "in.pbtxt").chmod(0o444)
        self.fails("cannot write in.pbtxt: the file is read-only", "in.pbtxt", "in.pbtxt")

    def test_the_model_and_the_report_never_share_a_stream(self):
        self.link("stdout", "/dev/stdout")
        self.assertEqual(self.fails("it is standard output", "in.pbtxt", "stdout"), "")
        with open(self.folder / "out.pb", "wb") as report:
            self.fails("it is standard output", "in.pbtxt", "out.pb", stdout=report)

    def test_a_pipe_gets_the_model(self):
        os.mkfifo(self.folder / "pipe")
        with open(os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            self.succeeds("in.pbtxt", "pipe")
            self.succeeds("in.pbtxt", "file")
            self.assertEqual(pipe.read(), self.get("file"))

    def test_nothing_is_written_if_the_report_cannot_be(self):
        with open("/dev/full", "wb") as full:
            self.fails("cannot write to standard output", "in.pbtxt", "out.pb", stdout=full)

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
        self.fails("cannot write locked/out/saved_model.pbtxt: Permission denied", "model", "locked/out")

        self.fails("cannot write model: it is a folder", "in.pbtxt", "model")


class SavedModels(InFolder):
    def setUp(self):
        super().setUp()
        for name, content in (SIDE_FILES | {"saved_model.pbtxt": SAVED_MODEL, "fingerprint.pb": "old"}).items():
            self.put("in/" + name, content)

    def assert_whole(self, folder):
        files = self.files(folder)
        self.assertEqual(files.pop("saved_model.pbtxt").count(b" node {"), 3)
        self.assertEqual(files, SIDE_FILES)

    def test_all_files_travel_but_a_fingerprint_that_no_longer_fits(self):
        (self.folder / "empty").mkdir()
        for source, target, folder in (
            ("in", "new/a", "new/a"),
            ("in/", "b.json/", "b.json"),
            ("in/saved_model.pbtxt", "c/saved_model.pbtxt", "c"),
            ("in", "empty", "empty"),
        ):
            self.succeeds(source, target)
            self.assert_whole(folder)

    def test_a_fingerprint_travels_with_an_unchanged_graph(self):
        self.put("in/saved_model.pb", BINARY_SAVED_MODEL)
        self.succeeds("in", "out")
        self.assertEqual(
            self.files("out"), SIDE_FILES | {"saved_model.pb": BINARY_SAVED_MODEL, "fingerprint.pb": b"old"}
        )
        self.assertEqual(self.changes("out", "out"), {"out/saved_model.pb"})

    def test_the_output_may_be_an_earlier_one_or_the_input_or_inside_it(self):
        for target in ("out", "in/small"):
            self.succeeds("in", target)
            self.assertEqual(self.changes("in", target), {target + "/saved_model.pbtxt"})
            self.assert_whole(target)
        self.assertEqual(self.changes("in", "in"), {"in/saved_model.pbtxt", "in/fingerprint.pb"})

    def test_what_another_model_left_is_in_the_way(self):
        for number, name in enumerate(("saved_model.pb", "variables/variables.index", "assets/more.txt", "notes.txt")):
            self.put(f"out{number}/{name}", "other")
            self.fails(f"out{number}/{name} is in the way", "in", f"out{number}")
        self.put("frozen/saved_model.pbtxt", SAVED_MODEL)
        self.fails("is in the way", "frozen", "in")
        self.link("linked/variables", "../out1")
        self.fails("linked/variables is in the way", "in", "linked")
        self.put("in/saved_model.pb", BINARY_SAVED_MODEL)
        self.fails("in/saved_model.pb is in the way", "in", "in/saved_model.pbtxt")

    def test_the_graph_is_not_parted_from_its_folder(self):
        self.link("link.pbtxt", "in/saved_model.pbtxt")
        for source in ("in", "link.pbtxt"):
            for target in ("out.pb", "in/fingerprint.pb", "in/assets/words.txt"):
                self.fails("a SavedModel loads only from a folder", source, target)
        self.succeeds("link.pbtxt", "out")
        self.assert_whole("out")
        self.put("alone.pb", BINARY_SAVED_MODEL)
        self.assertEqual(self.changes("alone.pb", "copy.pb"), {"copy.pb"})
        self.assertEqual(self.changes("alone.pb", "own"), {"own", "own/saved_model.pb"})

    def test_a_cache_of_links_gives_files_and_is_not_changed(self):
        for number, (name, content) in enumerate(self.files("in").items()):
            self.put(f"blobs/{number}", content)
            self.link("snapshot/" + name, self.folder / f"blobs/{number}")
        self.succeeds("snapshot", "out")
        self.assert_whole("out")
        self.assertFalse(any(path.is_symlink() for path in (self.folder / "out").rglob("*")))
        self.assertEqual(
            self.changes("snapshot", "snapshot"), {"snapshot/saved_model.pbtxt", "snapshot/fingerprint.pb"}
        )

    def test_a_link_to_a_file_elsewhere_stays_a_link(self):
        self.link("in/assets/shared.txt", "../../in.pbtxt")
        self.succeeds("in", "deeper/out")
        self.assertEqual((self.folder / "deeper/out/assets/shared.txt").readlink(), self.folder / "in.pbtxt")
        self.assertEqual(self.changes("in", "deeper/out"), {"deeper/out/saved_model.pbtxt"})

    def test_a_file_that_cannot_be_copied_is_named(self):
        path = self.folder / "in/variables/data"
        for make, message in (
            (lambda: path.symlink_to("gone"), "cannot read in/variables/data: No such file"),
            (lambda: path.symlink_to("."), "the links to folders form a loop"),
            (lambda: path.symlink_to(".."), "the links to folders form a loop"),
            (lambda: os.mkfifo(path), "cannot copy in/variables/data"),
        ):
            make()
            self.fails(message, "in", "out")
            path.unlink()

    def test_private_files_stay_private(self):
        modes = {"variables": 0o700, "assets/words.txt": 0o600}
        for name, mode in modes.items():
            (self.folder / "in" / name).chmod(mode)
        self.succeeds("in", "out")
        self.assertEqual({name: (self.folder / "out" / name).stat().st_mode & 0o777 for name in modes}, modes)


class OneFileOfEncapsulate(OneFile):
    command = "encapsulate"


class SavedModelsOfEncapsulate(SavedModels):
    command = "encapsulate"


class Dedup(InFolder):
    def test_the_report_gives_the_sizes_of_the_files(self):
        report = self.report("in.pbtxt", "out.pb")
        sizes = len(self.get("in.pbtxt")), len(self.get("out.pb"))
        self.assertEqual((report["bytes_before"], report["bytes_after"]), sizes)
        self.assertIn(f"Bytes: {sizes[0]} before, {sizes[1]} after\n", self.succeeds("in.pbtxt", "out.pb"))

    def test_an_onnx_model_is_written_as_binary_only(self):
        self.put("m.onnx", onnx_model(field(2, "g")))
        for name in ("o.json", "o.textproto", "o.prototxt", "o.onnxtxt", "o.ort"):
            self.fails("an ONNX model is written as binary only", "m.onnx", name)
        self.assertEqual(self.changes("m.onnx", "o.pb"), {"o.pb"})

    def signalled(self, number):
        """Signals a run whose files are staged, and whose report is too long for the pipe that it waits on."""
        name = "n" * 100_000
        graph = node(name + "a", "Placeholder") + node(name + "b", "Placeholder")
        self.put("model/saved_model.pbtxt", f"meta_graphs {{ graph_def {{ {graph} }} }}")
        self.put("model/variables/variables.index", "index")
        before = self.listing()
        with self.start("model", "out", "--explain", name + "a", name + "b", stderr=subprocess.DEVNULL) as process:
            process.stdout.read(1)
            process.send_signal(number)
            process.stdout.read()
        self.assertEqual(process.returncode, -number)
        return {name.split("/")[0][:6] for name in self.listing().keys() - before.keys()}

    def test_a_signal_leaves_nothing_and_a_kill_only_a_hidden_folder(self):
        self.assertEqual(self.signalled(signal.SIGTERM), set())
        self.assertEqual(self.signalled(signal.SIGKILL), {".xjit-"})
        self.succeeds("model", "out")


if __name__ == "__main__":
    unittest.main()
