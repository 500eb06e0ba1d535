"""Where `xjit dedup` finds and puts an ONNX model's other files. Usage: external_data_test.py XJIT"""

import contextlib
import os
import pty
import unittest

from harness import MIB, InFolder, field, onnx_model

A, B, C = b"a" * 64, b"b" * 64, b"c" * 64


def model(*ranges, nodes=b""):
    """Sums one tensor of bytes for each (location, offset, length)."""
    tensors = []
    for number, (location, offset, length) in enumerate(ranges):
        entries = {"location": location, "offset": str(offset), "length": str(length)}
        external = [field(13, field(1, key), field(2, value)) for key, value in entries.items()]
        tensors.append(field(5, field(1, length), field(2, 2), field(8, f"w{number}"), *external, field(14, 1)))
    total = field(1, *(field(1, f"w{number}") for number in range(len(ranges))), field(2, "y"), field(4, "Sum"))
    return onnx_model(total, nodes, *tensors, field(12, field(1, "y")))


def context(file, embed_mode=0):
    mode = field(5, field(1, "embed_mode"), field(3, embed_mode), field(20, 2))
    cache = field(5, field(1, "ep_cache_context"), field(4, file), field(20, 3))
    return field(1, field(2, "z"), field(3, "n"), field(4, "EPContext"), mode, cache, field(7, "com.microsoft"))


class ExternalData(InFolder):
    def setUp(self):
        super().setUp()
        self.put("in/m.onnx", model(("w.bin", 0, 64), ("w.bin", 64, 64), ("w.bin", 128, 64)))
        self.put("in/w.bin", A + A + B)

    def data_of(self, source, target):
        """The data files that the report names, which the model must name too."""
        folder = os.path.dirname(target)
        names = self.report(source, target)["data_files"]
        for name in names:
            self.assertIn(field(2, name), self.get(target))
            self.assertFalse((self.folder / folder / name).is_symlink())
        return {name: self.get(os.path.join(folder, name)) for name in names}

    def test_equal_tensors_merge_and_only_what_is_used_is_written(self):
        report = self.report("in/m.onnx", "out/m.onnx")
        self.assertEqual((report["initializers_after"], self.get("out/w.bin")), (2, A + B))
        for key, folder in (("bytes_before", "in"), ("bytes_after", "out")):
            self.assertEqual(report[key], sum(map(len, self.files(folder).values())))
        self.assertEqual(self.report("in/m.onnx", None)["bytes_after"], report["bytes_after"])

    def test_a_file_that_only_repeats_another_is_dropped(self):
        self.put("in/m.onnx", model(("x/w", 0, 64), ("y/w", 0, 64), ("z/w", 0, 64)))
        for name, content in (("x", A), ("y", A), ("z", B)):
            self.put(f"in/{name}/w", content)
        self.assertEqual(self.data_of("in/m.onnx", "out/m.onnx"), {"w": A, "w.1": B})

    def test_no_data_file_is_replaced_as_another_model_may_use_it(self):
        self.assertEqual(self.changes("in/m.onnx", "in/small.onnx"), {"in/small.onnx", "in/w.bin.1"})
        self.assertEqual(self.changes("in/m.onnx", "in/small.onnx"), {"in/small.onnx"})
        self.assertEqual(self.report("in/m.onnx", "in/m.onnx")["unused_files"], ["w.bin"])
        self.assertEqual(self.data_of("in/m.onnx", "in/m.onnx"), {"w.bin.1": A + B})
        self.assertEqual(self.get("in/w.bin"), A + A + B)
        self.put("other/w.bin.1", A + C)
        self.assertEqual(self.data_of("in/m.onnx", "other/m.onnx"), {"w.bin.1.1": A + B})
        self.put("in/w.bin.1", B + C)
        self.assertEqual(self.report("in/m.onnx", "other/m.onnx")["unused_files"], ["w.bin.1.1"])
        self.fails("would be overwritten by the output", "in/m.onnx", "in/w.bin.1")

    def test_data_is_never_a_link_nor_the_model_itself(self):
        self.put("elsewhere", A + B)
        self.link("out/w.bin", "../elsewhere")
        os.link(self.folder / "elsewhere", self.folder / "out/w.bin.1")
        self.assertEqual(self.data_of("in/m.onnx", "out/w.bin.2"), {"w.bin.3": A + B})

    def test_an_output_that_is_a_link_gets_its_data_beside_it(self):
        self.put("out/w.bin", C)
        self.link("out/m.onnx", "../in/m.onnx")
        self.assertEqual(self.changes("in/m.onnx", "out/m.onnx"), {"out/m.onnx", "out/w.bin.1"})

    def test_a_hugging_face_cache_is_read_and_its_blobs_never_change(self):
        for name in ("m.onnx", "w.bin"):
            self.put("blobs/of-" + name, self.get("in/" + name))
            self.link("snapshots/r1/" + name, "../../blobs/of-" + name)
        source = "snapshots/r1/m.onnx"
        self.assertEqual(self.data_of(source, "out/m.onnx"), {"w.bin": A + B})
        self.assertEqual(self.changes(source, source), {source, "snapshots/r1/w.bin.1"})

    def test_data_may_lie_beside_the_target_of_a_linked_model(self):
        self.link("current.onnx", "in/m.onnx")
        self.assertEqual(self.data_of("current.onnx", "out/m.onnx"), {"w.bin": A + B})

    def test_spellings_of_a_location_are_one_file(self):
        self.put("in/sub/other", "")
        self.put("in/m.onnx", model(("sub/../w.bin", 0, 64), ("./w.bin", 64, 64), ("w.bin", 128, 64)))
        self.assertEqual(self.data_of("in/m.onnx", "out/m.onnx"), {"w.bin": A + B})

    def test_data_that_is_not_in_the_models_folder_is_refused(self):
        self.put("in2/w.bin", A)
        self.link("in/link.bin", "../in2/w.bin")
        self.link("in/linked", "../in2")
        self.link("in/dangling", "gone")
        outside = ("../in2/w.bin", str(self.folder / "in/w.bin"), "link.bin", "linked/w.bin")
        for why, locations in (("is outside the model's folder", outside), ("is missing", ("no", ".", "", "dangling"))):
            for location in locations:
                self.put("in/m.onnx", model((location, 0, 64)))
                self.fails(f"the external data '{location}' of 'w0' {why}", "in/m.onnx", "out/m.onnx")

    def test_nothing_is_written_of_truncated_data_or_to_a_full_disk(self):
        self.put("in/m.onnx", model(("w.bin", 0, MIB)))
        self.fails("'w.bin' is truncated: it has 192 bytes", "in/m.onnx", "out/m.onnx")
        self.put("in/w.bin", bytes(MIB))
        self.fails("cannot write out/w.bin: File too large", "in/m.onnx", "out/m.onnx", file_size=MIB // 2)

    def test_the_file_of_a_compiled_graph_travels(self):
        self.put(
            "in/m.onnx",
            model(("w.bin", 0, 64), nodes=context("context.bin")) + field(8, field(1, "com.microsoft"), field(2, 1)),
        )
        self.fails("the external data 'context.bin' of 'n' is missing", "in/m.onnx", "out/m.onnx")
        self.put("in/context.bin", "compiled")
        self.put("out/context.bin", "another model's")
        self.assertEqual(self.report("in/m.onnx", "out/m.onnx")["data_files"], ["context.bin.1", "w.bin"])
        self.assertEqual(self.get("out/context.bin.1"), b"compiled")
        self.assertIn(field(4, "context.bin.1"), self.get("out/m.onnx"))
        self.put("in/m.onnx", self.get("in/m.onnx").replace(context("context.bin"), context("context.bin", 1)))
        self.assertEqual(self.data_of("in/m.onnx", "embedded/m.onnx"), {"w.bin": A})

    def test_large_data_shows_progress_on_a_terminal_and_is_not_held_in_memory(self):
        size = 96 * MIB
        self.put("in/m.onnx", model(("w.bin", 0, size), ("w.bin", size, size)))
        os.truncate(self.folder / "in/w.bin", 0)
        os.truncate(self.folder / "in/w.bin", 2 * size)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        with self.start("in/m.onnx", "out/m.onnx", stderr=terminal, memory=size) as process:
            os.close(terminal)
            process.communicate()
        shown = b""
        with contextlib.suppress(OSError):  # The terminal is closed.
            while more := os.read(screen, 4096):
                shown += more
        self.assertEqual((process.returncode, (self.folder / "out/w.bin").stat().st_size), (0, size), shown)
        self.assertIn(b"\rComparing: 16 of 192 MiB", shown)
        self.assertIn(b"\rWriting: 16 of 96 MiB", shown)


if __name__ == "__main__":
    unittest.main()
