"""Which files the command reads, and what it says of the others. Usage: input_test.py XJIT"""

import os
import unittest

from harness import BINARY_GRAPH, GRAPH, MIB, SANITIZED, SAVED_MODEL, InFolder, field, onnx_model, padding

ADVICE = "save it as UTF-8 without a byte order mark"
META_GRAPH = field(1, field(2, field(1, field(1, "Neg"))), field(5, "2.22.0")) + field(2, BINARY_GRAPH)


class Reading(InFolder):
    def clean(self):
        self.assertIn("Nodes: 4 before, 3 after", self.succeeds("in.pbtxt", "clean.pb"))
        return self.get("clean.pb")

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

    def test_the_kind_is_told_whatever_the_name(self):
        models = {
            GRAPH: 4,
            SAVED_MODEL: 4,
            BINARY_GRAPH: 2,
            field(1, 1) + field(2, META_GRAPH): 2,
            field(2, field(2, BINARY_GRAPH)): 2,  # A SavedModel without its schema version.
            onnx_model(field(1, field(2, "y"), field(4, "RandomNormal"))): 1,
        }
        for content, nodes in models.items():
            for name in ("model.pb", "MODEL.PBTXT", "model.onnx", "model"):
                with self.subTest(content=content, name=name):
                    self.put(name, content)
                    self.assertEqual(self.report(name, None)["nodes_before"], nodes)

    def test_a_text_saved_model_may_hold_all_that_tensorflow_writes(self):
        more = """
          collection_def { key: "saved_model_assets" value { any_list { value {
            [type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "b:0" } filename: "words.txt" } } } } }
          signature_def { key: "s" value { outputs { key: "r" value { composite_tensor {
            type_spec { type_spec_class: RAGGED_TENSOR_SPEC type_state { tuple_value { values { int64_value: -1 } } } }
          } } } } }
          object_graph_def { nodes { children { node_id: 1 local_name: "v" } } nodes { variable { dtype: DT_FLOAT } } }
        }"""
        self.put("model/saved_model.pbtxt", SAVED_MODEL[:-1] + more)
        self.assertIn("b is kept", self.report("model", "out", "--explain", "a", "b")["explanation"])
        for word in (b"words.txt", b"RAGGED_TENSOR_SPEC", b"int64_value: -1", b'local_name: "v"'):
            self.assertIn(word, self.get("out/saved_model.pbtxt"))

    def test_a_model_that_is_cut_short_is_called_so(self):
        for name, content, message in (
            ("g.pb", BINARY_GRAPH[:-1], "the GraphDef is truncated"),
            ("g.pbtxt", GRAPH[:25], "the text GraphDef is truncated or wrong at line 2"),
            ("m/saved_model.pb", (field(1, 1) + field(2, META_GRAPH))[:-3], "the SavedModel is truncated"),
            ("m.onnx", onnx_model(field(2, "a long name"))[:8], "the ONNX model is truncated"),
            ("empty.pb", "", "the file is empty"),
        ):
            self.put(name, content)
            self.fails(f"{name}: {message}", name, "out")


class Refusals(InFolder):
    def refused_by_all(self, name, content, message):
        self.put(name, content)
        for self.command in ("dedup", "encapsulate", "inspect", "check"):
            with self.subTest(command=self.command, name=name, content=content[:20]):
                self.fails(message, name, None)

    def test_text_that_is_not_plain_utf8_is_refused_with_the_remedy(self):
        marked = ("\ufeff" + GRAPH).encode
        for content in (marked("utf-8"), marked("utf-16-le"), marked("utf-16-be"), GRAPH.encode("utf-16-le")):
            for name in ("g.pbtxt", "g"):
                self.refused_by_all(name, content, ADVICE)
        self.refused_by_all("g.pbtxt", GRAPH.encode("cp1252", "replace"), f"line 3 is not UTF-8; {ADVICE}")

    def test_a_file_of_another_kind_is_refused_as_what_it_is(self):
        for name, content, message in (
            ("model.meta", META_GRAPH, "it is a checkpoint's MetaGraphDef"),
            ("meta.pb", field(2, BINARY_GRAPH), "it is a checkpoint's MetaGraphDef"),
            ("meta.pbtxt", f"meta_info_def {{}} graph_def {{ {GRAPH} }}", "it is a checkpoint's MetaGraphDef"),
            ("m.textproto", 'ir_version: 9 producer_name: "p" graph {}', "it is an ONNX model as text"),
            ("m.json", '{"ir_version": "9"}', "it is named as JSON"),
            ("m.TFLITE", b"\x1c\0\0\0TFL3", "it is named as a TensorFlow Lite model"),
            ("pipeline.config", "model { ssd {} }", "it is named as a configuration"),
            ("service.yaml", "version: 3\nname: m", "it is named as a configuration"),
            ("m.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "it is a Git LFS pointer"),
            ("config.pbtxt", 'name: "m" max_batch_size: 8', 'no field named "name"'),
            ("config.pb", field(1, field(1, "CPU"), field(2, 4)) + field(2, 8), "it is no model that xjit reads"),
            ("input_0.pb", field(1, 1) + field(2, 1) + field(9, bytes(4)), "it is no model that xjit reads"),
        ):
            self.refused_by_all(name, content, message)
        self.put("chunked/saved_model.cpb", b"\0")
        self.fails("a chunked SavedModel", "chunked", None)


if __name__ == "__main__":
    unittest.main()
