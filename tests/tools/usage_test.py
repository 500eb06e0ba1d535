"""Help, and arguments as people mistype them. Usage: usage_test.py XJIT"""

import shlex
import subprocess
import unittest

from harness import GRAPH, XJIT, InFolder, field, node, onnx_model

COMMANDS = ["check", "dedup", "encapsulate", "help", "inspect"]


class Usage(InFolder):
    def xjit(self, line, **streams):
        words = [XJIT, *shlex.split(line)]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False, **streams)

    def refuses(self, line, message):
        result = self.xjit(line)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (2, "", f"xjit: {message}\n"))

    def test_help_is_a_command_too(self):
        for command in ["", *COMMANDS]:
            asked = self.xjit(f"help {command}")
            self.assertEqual((asked.returncode, asked.stdout), (0, self.xjit(f"{command} --help").stdout))

    def test_each_help_has_examples_whose_arguments_are_right(self):
        for command in ["", *COMMANDS]:
            lines = self.xjit(f"help {command}").stdout.splitlines()
            examples = [line.removeprefix("  xjit ") for line in lines if line.startswith(f"  xjit {command}")]
            self.assertTrue(examples, command)
            for example in examples:
                self.assertRegex(self.xjit(example).stderr, "^$|No such file", example)

    def test_a_misspelt_command_gets_the_nearest(self):
        for line in ("dedupe in.pbtxt -o out.pb", "dedupe --help", "help dedupe"):
            self.refuses(line, "there is no command 'dedupe'; did you mean 'dedup'?")
        self.refuses("encap", "there is no command 'encap'; did you mean 'encapsulate'?")
        self.refuses("in.pbtxt", "there is no command 'in.pbtxt' (see xjit --help)")

    def test_a_misspelt_option_gets_the_nearest(self):
        for line in ("check in.pbtxt --traget latest", "check --traget=latest"):
            self.refuses(line, "there is no option '--traget'; did you mean '--target'?")
        self.refuses("dedup in.pbtxt -json", "there is no option '-json'; did you mean '--json'?")
        self.refuses("--verison", "there is no option '--verison'; did you mean '--version'?")
        self.refuses("dedup in.pbtxt --quickly", "there is no option '--quickly' (see xjit dedup --help)")
        self.refuses("--json dedup in.pbtxt", "--json goes after the command's name")
        self.refuses("dedup", "IN is required (see xjit dedup --help)")

    def test_a_dash_is_not_taken_for_a_file_name(self):
        self.fails("it means standard output, where the report goes", "in.pbtxt", "-")
        self.fails("standard input is /dev/stdin", "-", None)
        self.assertIn("4 before, 3 after", self.xjit("dedup /dev/stdin", input=GRAPH).stdout)

    def test_the_report_leads_with_the_answer(self):
        self.assertRegex(self.succeeds("in.pbtxt", "out.pb"), "^Merged 1 of 4 nodes\n")
        self.assertRegex(self.succeeds("in.pbtxt", None, "--explain", "a", "b"), "^.*a.*b.*\nWould merge 1 of 4")


def onnx_negations(*outputs):
    nodes = [field(1, field(1, "x"), field(2, output), field(4, "Neg")) for output in outputs]
    return onnx_model(*nodes, field(11, field(1, "x")))


class Keep(InFolder):
    def setUp(self):
        super().setUp()
        self.put("in.pbtxt", node("x", "Placeholder") + "".join(node(f"neg{i}", "Neg", "x") for i in range(4)))
        self.put("in.onnx", onnx_negations("neg0", "neg1", "neg2", "neg3"))

    def test_a_list_has_commas(self):
        for file in ("in.pbtxt", "in.onnx"):
            self.assertEqual(self.report(file, None, "--keep", "neg0")["merged"], 2)
            for names in ("neg0,neg1", " neg0, neg1,"):
                self.assertEqual(self.report(file, None, "--keep", names)["merged"], 1)
            self.assertEqual(self.report(file, None, "--keep", "neg0,neg1", "--keep", "neg2")["merged"], 0)
            for nothing in ("", ","):
                self.fails(f"cannot keep '{nothing}'", file, None, "--keep", nothing)

    def test_encapsulate_takes_a_list_too(self):
        self.command = "encapsulate"
        self.succeeds("in.pbtxt", None, "--keep", "neg0,neg1:0")
        self.fails("did you mean 'neg2'?", "in.pbtxt", None, "--keep", "neg0,nge2")
        self.fails("Neg neg1 has 1 output", "in.pbtxt", None, "--keep", "neg1:1")

    def test_an_onnx_name_may_hold_a_comma(self):
        self.put("in.onnx", onnx_negations("a", "b", "c", "a,b"))
        self.assertEqual(self.report("in.onnx", None, "--keep", "a,b")["merged"], 2)

    def test_a_misspelt_node_gets_the_nearest(self):
        for file in ("in.pbtxt", "in.onnx"):
            self.fails("has that name; did you mean 'neg2'?", file, None, "--keep", "neg0,nge2")
            self.fails("has that name; did you mean 'neg3'?", file, None, "--explain", "neg0", "Neg3")
        self.fails("did you mean 'neg2'?", "in.pbtxt", None, "--keep", "nge2:0")

    def test_an_output_that_the_node_lacks_is_refused(self):
        halves = node("u", "Unpack", "x", more='attr { key: "num" value { i: 2 } }')
        function = 'library { function { signature { name: "f" } node_def { name: "c" op: "Const" } } }'
        self.put("in.pbtxt", GRAPH + halves + node("n", "NoOp") + node("mine", "MyOp") + function)
        self.succeeds("in.pbtxt", None, "--keep", "y:0,u:1,n,^n,mine:7,c:0@f")
        self.fails("cannot keep 'y:1': AddV2 y has 1 output\n", "in.pbtxt", None, "--keep", "y:1")
        self.fails("Unpack u has 2 outputs", "in.pbtxt", None, "--keep", "u:2")
        self.fails("NoOp n has 0 outputs", "in.pbtxt", None, "--keep", "n:0")
        self.fails("Const c@f has 1 output", "in.pbtxt", None, "--keep", "c:1@f")


if __name__ == "__main__":
    unittest.main()
