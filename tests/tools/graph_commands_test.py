"""Tests the reports and refusals of `xjit encapsulate`. Usage: graph_commands_test.py XJIT"""

import json
import unittest

from harness import GRAPH, SAVED_MODEL, InFolder, node


class Encapsulate(InFolder):
    command = "encapsulate"
    CONFLICT = node("v", "VarHandleOp", device="/cpu:1") + node(
        "r", "ReadVariableOp", "v", cluster="c", device="/cpu:0"
    )

    def test_the_report_gives_each_launch_with_its_device_and_why(self):
        self.put("in.pbtxt", self.CONFLICT)
        self.assertEqual(
            self.succeeds("in.pbtxt", "out.pb", "--soft-placement"),
            "Put 1 node in 1 launch\n"
            "Nodes: 2 before, 3 after\nLaunch c on /device:CPU:1: variable v is on /device:CPU:1\n"
            "  members: 1\n  resources: v\n  results: r\n  overridden: r asked for /cpu:0\n",
        )
        report = json.loads(self.succeeds("in.pbtxt", "out.pb", "--soft-placement", "--json"))
        self.assertGreater(report.pop("pass_ms"), 0)
        launch = {"name": "c", "device": "/device:CPU:1", "why": "variable v is on /device:CPU:1", "function": "c_body"}
        launch |= {
            "members": 1,
            "constants": [],
            "arguments": [],
            "resources": ["v"],
            "results": ["r"],
            "in_function": "",
        }
        launch |= {"overridden": [{"node": "r", "device": "/cpu:0"}]}
        totals = {"nodes_before": 2, "nodes_after": 3, "left_outside": [], "clustered_in_functions": 0}
        totals |= {"left_out": [], "jit_compiled": []}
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

    CHAIN = node("n0", "Placeholder") + "".join(node(f"n{i + 1}", "Neg", f"n{i}", device="/cpu:0") for i in range(4))

    def test_without_marks_it_says_what_to_try_and_with_auto_what_it_left_out(self):
        self.put("in.pbtxt", self.CHAIN + node("s", "AsString", "n4"))
        self.assertIn("try --auto", self.succeeds("in.pbtxt", None))
        self.assertIn("try --auto", self.report("in.pbtxt", None)["why_none"])
        output = self.succeeds("in.pbtxt", "out.pb", "--auto")
        self.assertIn("Launch cluster_0 on /cpu:0", output)
        self.assertIn("Left out:\n  1 AsString (s): XLA has no kernel for it\n", output)
        self.assertIn("are launches already", self.succeeds("out.pb", None, "--auto"))

    def test_the_drawing_has_a_box_for_each_launch_and_names_stay_text(self):
        self.put("in.pbtxt", self.CHAIN + node(r"a\"]\\N&lt;", "AsString", "n4"))
        self.assertEqual(self.changes("in.pbtxt", None, "--auto", "--dot", "out.dot"), {"out.dot"})
        drawing = self.get("out.dot").decode()
        self.assertIn(r'g0n0 [label="cluster_0\n4 nodes\n/cpu:0", shape=box', drawing)
        self.assertIn("g0n1 -> g0n0;", drawing)
        self.assertIn("g0n0 -> g0n2;", drawing)
        self.assertRegex(drawing, r'label="AsString\\na\\"\](\\\\)+N&amp;lt;"\];')

    def test_a_drawing_replaces_no_model_and_is_written_only_with_one(self):
        for name in ("in.pbtxt", "out.pb", "other.pb", "other.PB", "other.textproto"):
            self.fails("that names a model", "in.pbtxt", "out.pb", "--dot", name)
        self.fails("cannot write", "in.pbtxt", "out.pb", "--dot", "missing/out.dot")
        self.fails("cannot write", "in.pbtxt", "missing/out.pb", "--dot", "out.dot")

    def test_a_drawing_replaces_no_part_of_a_saved_model(self):
        self.put("model/saved_model.pbtxt", SAVED_MODEL)
        self.put("model/variables/variables.index", "index")
        self.put("model/assets/words.txt", "words")
        self.succeeds("model", "copy")
        for name in ("model/variables/variables.index", "model/assets/words.txt", "copy/assets/words.txt"):
            self.fails("that names a model", "model", "copy", "--dot", name)
        self.fails("that names a model", "model", "new", "--dot", "new")
        self.assertEqual(self.changes("model", None, "--dot", "model/graph.dot"), {"model/graph.dot"})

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


if __name__ == "__main__":
    unittest.main()
