"""Tests `xjit inspect` and `xjit check` on files made here. Usage: command_test.py XJIT"""

import base64
import json
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

# `module @name`, whose main takes the sine of a float32[3], serialized for StableHLO 1.10.0.
SINE = bytes.fromhex(
    "4d4cef520d537461626c65484c4f5f76312e31302e300001190501050901030b03070f1317032711070105070b030d0b0b0b0b170b0307"
    "13170702391f050d030123031d0f1d11290101010f270129030d05110301030109044b050150010107043b030105035001030704270305"
    "0b030100054601050301030107040103030603010501008713030b0b1511110f0b116275696c74696e0076686c6f006d6f64756c650066"
    "756e635f76310073696e655f76320072657475726e5f7631006e616d65006d61696e00000819070507010b050705090b030d"
)
# JAX 0.11.2's export for CUDA of `f(unused, x): return -x`, on an int32[] and a float32[3].
CUDA_EXPORT = zlib.decompress(
    base64.b64decode(
        "eNp9k81u00AQx2e93jjJxnIsE4WqWCFKqxIIaQI9hI9DDhx6SET5OHCo5DiJQ1w5jhXbVbnxCNx65SE4cOAROPAQ3HkBUBhvnA9VgrF+3tmd"
        "+Y/H8rgLiT2FMQzhHN7BWziDHp68gC48hw6cQAsacB8ORN4p3IU7cBtuQREKkAUZlQADZIp4SIRcIR93+CK0ebEOpC1d5BwZIwRjAa6fUn4g"
        "DZroCpDBe6vZbjcfrfISk2BrJEXa2cNOXtK7jHz+s1xiNC+nOev1MfJtFaPyjZrXeOv3fr1W30T20HNOey+ty3az3Wm2gOwxwnKEcqpoRpn2"
        "jzkxFa3GNc6R5KIG+pqBe04Y16hilBXpuqJTRhUlx6lKmaoTYBrTmWEahJXMMmFlc5+wPUorKqkplB6q9Khu7pumWTGrJEckqU7VXFKD5eQ+"
        "I68II4r8jBJGzwhV5CPKOOU6sEwJczCEpTIYJZChNeyqqpWZelh/UirpGteHsetFrg+XU28Os/k49hyYxP4I3xJ8570dOYm3cKJ44SfehX3V"
        "jEMntMKpHThWMPc+zOaLYOqGM5hhjaYfz6zAXkRu5M79cHu2cALPHdkhXLiRNcEZwfXepH6MD0ldUXvhhLEXWa4/mcPKh5mN/QXxEOWQLTFW"
        "Idys1h483HzDhFE8tuGGreMHy+VSEpO02p/gvoOs41+X/56LQaptpec//5NbEE/IgoITW1h1sJmn76jLpiOZ1GsgxfS/KAAXlfJCLUzIsiIi"
        "i7NdbTFN+I01ZZA3PUyQv2jYjKk="
    )
)
FLOAT32, INT32 = 1, 3


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    """One protobuf field: an integer, or a message made of `parts`."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    data = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(data)) + data


def node(name, op, *inputs, **attributes):
    pairs = [field(5, field(1, key.encode()), field(2, value)) for key, value in attributes.items()]
    return b"".join([field(1, name), field(2, op), *(field(3, source) for source in inputs), *pairs])


def shape(size):
    return field(7, field(2, field(1, size)))


def call(name=b"call", module=SINE, version=9, platform=b"CPU", dtype=FLOAT32):
    return node(
        name,
        b"XlaCallModule",
        b"x",
        module=field(2, module),
        version=field(3, version),
        platforms=field(1, field(2, platform)),
        Tin=field(1, field(6, dtype)),
        Tout=field(1, field(6, FLOAT32)),
        Sout=field(1, shape(3)),
    )


def graph(*nodes, in_function=()):
    library = field(2, field(1, field(1, field(1, b"f")), *(field(3, inner) for inner in in_function)))
    return b"".join(field(1, outer) for outer in nodes) + library


def text_node(name, op, *inputs, **attributes):
    pairs = "".join(f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items())
    return f'name: "{name}" op: "{op}" input: {json.dumps(inputs)} {pairs}'


def text_call(source, platform="CPU"):
    module = "".join(f"\\{byte:03o}" for byte in SINE)
    floats = "list { type: DT_FLOAT }"
    attributes = {"Tin": floats, "Tout": floats, "Sout": "list { shape { unknown_rank: true } }"}
    platforms = f'list {{ s: "{platform}" }}'
    return text_node(
        "call", "XlaCallModule", source, module=f's: "{module}"', version="i: 9", platforms=platforms, **attributes
    )


def served_model(op="Mul"):
    """Its default signature takes the sine of `op(cast(x), variable)`. Another, and a gradient, are for a TPU."""
    nodes = [
        text_node("x", "Placeholder"),
        text_node("v", "VarHandleOp", shape="shape { dim { size: 1 } }"),
        text_node("y", "StatefulPartitionedCall", "x", "v", f='func { name: "serve" }'),
        text_node("z", "other", "x"),
    ]
    functions = {
        "serve": [
            text_call("product:z:0"),
            text_node("product", op, "cast:y:0", "read:value:0"),
            text_node("cast", "Cast", "a"),
            text_node("read", "ReadVariableOp", "b"),
        ],
        "gradient": [text_call("a", "TPU")],
        "other": [text_call("a", "TPU")],
    }
    library = "".join(
        f'function {{ signature {{ name: "{name}" input_arg {{ name: "a" }} input_arg {{ name: "b" }} }} '
        + "".join(f"node_def {{ {one} }}" for one in body)
        + "}"
        for name, body in functions.items()
    )
    x = 'inputs { key: "x" value { name: "x:0" dtype: DT_UINT8 tensor_shape { dim { size: -1 } } } }'
    signatures = "".join(
        f'signature_def {{ key: "{name}" value {{ {x} outputs {{ key: "out" value {{ name: "{output}" }} }} }} }}'
        for name, output in (("serving_default", "y:0"), ("on_tpu", "z:0"))
    )
    graph_def = "".join(f"node {{ {one} }}" for one in nodes) + f"library {{ {library} }}"
    return f"saved_model_schema_version: 1 meta_graphs {{ graph_def {{ {graph_def} }} {signatures} }}"


class Command(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_on(self, command, content, *options):
        path = content
        if isinstance(content, bytes):
            path = self.folder / "file"
            path.write_bytes(content)
        return subprocess.run([XJIT, command, path, *options], capture_output=True, text=True)

    def check(self, content, *options):
        done = self.run_on("check", content, "--json", *options)
        report = json.loads(done.stdout)
        self.assertEqual(done.returncode, {"accepted": 0, "rejected": 1, "unknown": 3}[report["verdict"]])
        return report

    def causes(self, content, *options):
        return [
            [finding["cause"] for finding in result["findings"]] for result in self.check(content, *options)["results"]
        ]

    def assert_refused(self, done, words):
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn(words, done.stderr)

    def test_without_a_target_every_release_is_judged_and_the_best_decides(self):
        report = self.check(SINE)
        self.assertEqual(report["verdict"], "accepted")
        self.assertEqual([report["targets"][name] for name in ("tf-2.19", "tf-2.20")], ["rejected", "accepted"])
        table = self.run_on("check", SINE).stdout
        self.assertIn("tf-2.19  rejected  module_unreadable\ntf-2.20  accepted\n", table)
        self.assertTrue(table.startswith("The oldest release that accepts it is tf-2.20.\n"))

    def test_every_call_of_a_saved_model_is_judged_and_the_worst_decides(self):
        saved = field(1, 1) + field(2, field(2, graph(call(b"a"), in_function=[call(b"b", platform=b"TPU")])))
        (self.folder / "saved_model.pb").write_bytes(saved)
        for source in (self.folder, saved):
            report = self.check(source, "--target", "2.22.0", "--platform", "cpu")
            self.assertEqual(report["verdict"], "rejected")
            self.assertEqual(
                [
                    (result["target"], result["function"], result["node"], result["verdict"])
                    for result in report["results"]
                ],
                [("tf-2.22", None, "a", "accepted"), ("tf-2.22", "f", "b", "rejected")],
            )
        self.assertEqual(self.check(saved, "--disable-check", "shape_assertions,platform")["verdict"], "accepted")
        self.assertEqual(self.check(saved, "--disable-check", "Platform")["verdict"], "accepted")
        self.assert_refused(self.run_on("check", saved, "--disable-check", "platfrom"), "{platform,shape_assertions}")

    def test_shapes_come_from_placeholders_or_from_the_user(self):
        wrong = graph(node(b"x", b"Placeholder", shape=shape(4)), call())
        self.assertEqual(self.causes(wrong, "--target=2.22"), [["argument_type"]])
        self.assertEqual(self.causes(wrong, "--target=2.22", "--input=float32[3]"), [[]])
        self.assertEqual(self.causes(SINE, "--target=2.22", "--input=f32[3]", "--input=f32[3]"), [["argument_count"]])

    def test_inputs_go_to_the_calls_that_declare_their_dtypes(self):
        results = self.check(graph(call(), call(dtype=INT32)), "--target=2.22", "--input=float32[5]")["results"]
        self.assertEqual(
            [result["findings"][0]["message"].split(",")[0] for result in results],
            ["input 0 is float32[5]", "input 0 is int32"],
        )

    def served(self, op="Mul"):
        (self.folder / "saved_model.pbtxt").write_text(served_model(op))
        return self.folder

    def test_inputs_describe_the_signature_by_name_or_in_order(self):
        options = (self.served(), "--target=latest", "--signature=serving_default")
        for given in ("uint8[3]", "x=tf.uint8[3]"):
            self.assertEqual(self.check(*options, "--input", given)["results"][0]["outputs"], ["float32[3]"])
        for given in ("uint8[4]", "x=uint8[3,1]", "int8[3]"):
            self.assertEqual(self.causes(*options, "--input", given), [["argument_type"]])
        self.assertEqual(self.causes(*options, "--input=uint8[3]", "--input=uint8[3]"), [["argument_count"]])
        self.assert_refused(self.run_on("check", *options, "--input=y=uint8[3]"), "it takes x=uint8[?]")
        self.assert_refused(self.run_on("check", self.folder, "--signature", ""), "has on_tpu, serving_default")
        self.assertIn("serving_default = [x=uint8[?]]", self.run_on("inspect", self.folder).stdout)

    def test_inputs_that_fit_only_the_inner_call_go_to_it(self):
        for given, inner in (("float32[3]", True), ("uint8[3]", False)):
            report = self.check(self.served(), "--target=latest", "--disable-check=platform", "--input", given)
            self.assertEqual((report["verdict"], report["bypasses_signature"]), ("accepted", inner))

    def test_sizes_that_cannot_be_followed_are_named_and_never_rejected(self):
        done = self.run_on(
            "check", self.served("Tile"), "--target=2.22", "--signature=serving_default", "--input=uint8[4]"
        )
        self.assertEqual(done.returncode, 0)
        self.assertIn("could not be followed", done.stdout)

    def test_only_what_the_signatures_reach_decides_unless_asked(self):
        report = self.check(self.served(), "--target=latest")
        self.assertEqual([result["function"] for result in report["results"]], ["other", "serve"])
        self.assertEqual([result["function"] for result in report["not_served"]], ["gradient"])
        self.assertEqual(report["verdict"], "rejected")
        self.assertEqual(self.check(self.folder, "--signature=serving_default")["verdict"], "accepted")
        self.assertEqual(self.check(self.folder, "--signature=serving_default", "--all-calls")["verdict"], "rejected")

    def test_every_named_target_must_accept_and_an_empty_one_is_an_error(self):
        report = self.check(SINE, "--target=latest", "--target=2.19", "--target=tf-2.19")
        self.assertEqual(report["verdict"], "rejected")
        self.assertEqual([result["verdict"] for result in report["results"]], ["accepted", "rejected"])
        plain = self.run_on("check", SINE, "--target=latest", "--target=2.19").stdout
        self.assertTrue(plain.startswith("rejected on tf-2.19\n"))
        for options in (["--target", ""], ["--target="], ["--target", "--json"], ["--target=latest", "--target", ""]):
            self.assert_refused(self.run_on("check", SINE, *options), "target")

    def test_an_accepted_verdict_is_one_line_and_the_outputs(self):
        done = self.run_on("check", graph(call()), "--target=2.22", "--input=tensor<3xf32>")
        self.assertEqual(done.stdout, "tf-2.22 on CPU: accepted\n  outputs: float32[3]\n")

    def test_an_export_is_for_its_platforms_in_any_letter_case(self):
        # github.com/cusp-ai-oss/kUPS/issues/239
        self.assertEqual(self.causes(CUDA_EXPORT, "--target=2.22"), [["platform_mismatch"]])
        self.assertEqual(self.causes(CUDA_EXPORT, "--target=2.22", "--platform=cuda"), [[]])

    def test_an_export_takes_the_inputs_of_its_function_or_of_its_module(self):
        found = json.loads(self.run_on("inspect", CUDA_EXPORT, "--json").stdout)
        self.assertEqual((found["in_avals"], found["module_kept_var_idx"]), (["int32[]", "float32[3]"], [1]))
        for unused in ([], ["--input=int32[]"]):
            options = ["--target=2.22", "--platform=cuda", *unused]
            self.assertEqual(self.causes(CUDA_EXPORT, *options, "--input=f32[3]"), [[]])
            self.assertEqual(self.causes(CUDA_EXPORT, *options, "--input=f32[4]"), [["argument_type"]])

    def test_a_path_may_hold_spaces_and_any_letters(self):
        folder = self.folder / "mod\u00e8le \u6a21\u578b 1.0"
        folder.mkdir()
        self.assert_refused(self.run_on("check", folder), f"{folder.name}: the folder holds no saved_model.pb")
        (folder / "saved_model.pb").write_bytes(field(1, 1) + field(2, field(2, graph(call()))))
        for path in (folder, f"{folder}/", folder / "saved_model.pb"):
            self.assertEqual(self.causes(path, "--target=2.22"), [[]])

    def test_text_gives_the_same_report_if_it_is_plain_utf8(self):
        module = "".join(f"\\{byte:03o}" for byte in SINE)
        text = f"""node {{
          name: "call" op: "XlaCallModule" input: "x"
          attr {{ key: "module" value {{ s: "{module}" }} }}
          attr {{ key: "version" value {{ i: 9 }} }}
          attr {{ key: "platforms" value {{ list {{ s: "CPU" }} }} }}
          attr {{ key: "Tin" value {{ list {{ type: DT_FLOAT }} }} }}
          attr {{ key: "Tout" value {{ list {{ type: DT_FLOAT }} }} }}
          attr {{ key: "Sout" value {{ list {{ shape {{ dim {{ size: 3 }} }} }} }} }}
        }}
        """.replace("\n", "\r\n")
        self.assertEqual(self.check(text.encode()), self.check(graph(call())))
        for encoding in ("utf-8-sig", "utf-16"):  # TensorFlow refuses these.
            self.assert_refused(self.run_on("check", text.encode(encoding)), "UTF-8 without a byte order mark")

    def test_a_module_copied_as_text_is_rejected_with_that_remedy(self):
        converted = SINE.replace(b"\r", b"\r\n")
        finding = self.check(converted, "--target=2.22")["results"][0]["findings"][0]
        self.assertEqual(finding["cause"], "module_unreadable")
        self.assertIn("binary mode", finding["remedy"])

    def test_input_past_a_limit_is_refused(self):
        def named(size):
            return field(2, field(1, field(1, field(1, b"f" * size)), field(3, call())))

        self.assertEqual(self.run_on("check", graph(*[call()] * 10_000), "--target=2.22").returncode, 0)
        self.assertEqual(self.run_on("check", named(4096)).returncode, 0)
        with open(self.folder / "huge", "wb") as huge:
            huge.truncate(2 << 30)
        for command in ("check", "inspect"):
            self.assert_refused(self.run_on(command, graph(*[call()] * 10_001)), "nodes, and the limit is 10000")
            self.assert_refused(self.run_on(command, named(4097)), "name, and the limit is 4096")
            self.assert_refused(self.run_on(command, self.folder / "huge"), "2 GiB or more")

    def test_a_report_that_cannot_be_written_is_an_error(self):
        (self.folder / "file").write_bytes(SINE)
        for command in ("check", "inspect"):
            with open("/dev/full", "wb") as full:
                done = subprocess.run([XJIT, command, self.folder / "file"], stdout=full, stderr=subprocess.PIPE)
            self.assertEqual((done.returncode, done.stderr), (2, b"xjit: cannot write to standard output\n"))

    def test_mlir_text_is_unknown(self):
        text = b"\xef\xbb\xbf// Exported\r\nfunc.func @main() {\r\n  return\r\n}\r\n"
        self.assertEqual(self.check(text)["verdict"], "unknown")
        self.assertEqual(self.run_on("inspect", text).returncode, 3)

    def test_a_file_with_no_call_module_says_so(self):
        for command in ("check", "inspect"):
            for content in (graph(node(b"x", b"Placeholder")), b"some notes", bytes(range(256))):
                self.assert_refused(self.run_on(command, content), "no call module")
            self.assert_refused(self.run_on(command, graph(call())[:100]), "truncated")
            self.assert_refused(self.run_on(command, self.folder / "absent"), "absent")

    def test_a_damaged_module_cannot_be_inspected_and_is_rejected(self):
        self.assert_refused(self.run_on("inspect", SINE[:-1]), "damaged MLIR bytecode")
        self.assertEqual(self.causes(SINE[:-1], "--target=2.22"), [["module_unreadable"]])

    def test_bad_arguments_say_what_is_wanted(self):
        self.assert_refused(self.run_on("check", SINE, "--target=2.9"), "tf-2.19, tf-2.20")
        for two in ("2.22.0,2.19.1", "2.22.0 2.19"):
            self.assert_refused(self.run_on("check", SINE, "--target", two), "want one of")
        self.assert_refused(self.run_on("check", SINE, "--platform=gpu"), "CUDA")
        self.assert_refused(self.run_on("check", SINE, "--input=float32[2"), "[2,3]")

    def test_a_misspelt_name_gets_the_nearest_one(self):
        for option, nearest in {
            "--target=lastest": "latest",
            "--target=tf-2,19": "tf-2.19",
            "--target=tensorflwo-2.21": "tf-2.21",
            "--target=2.2": "tf-2.20",
            "--signature=serving-default": "serving_default",
            "--input=X=uint8[3]": "x",
        }.items():
            self.assert_refused(self.run_on("check", self.served(), option), f"did you mean '{nearest}'?")
        for version in ("2.12", "2.23"):
            self.assertNotIn("did you mean", self.run_on("check", SINE, "--target", version).stderr)

    def test_inspect_begins_with_the_inputs_as_check_takes_them(self):
        for content, headline, inputs in (
            (SINE, "A module\n  takes", "[tensor<3xf32>]"),
            (CUDA_EXPORT, "A jax.export of f, for [cuda]\n  takes", "[int32[], float32[3]]"),
            (self.served(), "A SavedModel with 3 call modules\n  on_tpu takes", "[x=uint8[?]]"),
        ):
            self.assertTrue(self.run_on("inspect", content).stdout.startswith(f"{headline} {inputs}\n"))
            self.assertEqual(self.check(content, "--disable-check=platform", "--input", inputs)["verdict"], "accepted")
        for wrong in ("", "f32[3],", "[3]"):
            self.assert_refused(self.run_on("check", SINE, "--input", wrong), "want a dtype")

    def test_help_shows_an_example(self):
        for command in ("check", "inspect"):
            self.assertIn(f"xjit {command} exported_model", self.run_on(command, "--help").stdout)

    def test_names_reach_the_terminal_and_json_as_text(self):
        name = b'\x1b[2J\xff\n"'
        content = graph(call(name, module=SINE.replace(b"\0name\0", b"\0\x1b\xff\n\x07\0"), platform=name))
        for command in ("check", "inspect"):
            self.assertTrue(all(line.isprintable() for line in self.run_on(command, content).stdout.split("\n")))
        self.assertEqual(self.check(content)["results"][0]["node"], '\x1b[2J\ufffd\n"')
        described = json.loads(self.run_on("inspect", content, "--json").stdout)["nodes"][0]
        self.assertEqual(described["module"]["module_name"], "\x1b\ufffd\n\x07")


if __name__ == "__main__":
    XJIT = sys.argv.pop(1)
    unittest.main()
