"""Tests the reports and refusals of `xjit encapsulate`. Usage: graph_commands_test.py XJIT"""

import json
import unittest

from harness import GRAPH, InFolder, node


class Encapsulate(InFolder):
    command = "encapsulate"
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


if __name__ == "__main__":
    unittest.main()
