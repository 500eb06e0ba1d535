"""Compares the command with the recorded descriptions of files. Usage: command_conformance_test.py XJIT DATA"""

import json
import subprocess
import sys
import unittest
from pathlib import Path

# Keys that tell where a file came from or how it fared, not what is in it.
PROVENANCE = {"file", "origin", "licence", "sha256", "readable_by_reference", "runs_on_cpu", "attrs_present"}
CALL_OF_A_BARE_MODULE = {"platforms", "call_module_version"}


def xjit(*arguments):
    return json.loads(subprocess.run([XJIT, *arguments, "--json"], capture_output=True).stdout)


class Conformance(unittest.TestCase):
    def assert_describes(self, found, recorded, ignored=frozenset()):
        for key in recorded.keys() - PROVENANCE - ignored:
            if key == "module":
                self.assert_describes(found[key], recorded[key])
            elif key == "nodes":
                for found_node, recorded_node in zip(found[key], recorded[key], strict=True):
                    self.assert_describes(found_node, recorded_node)
            else:  # As text, since in Python 1 equals True.
                self.assertEqual(json.dumps(found[key], sort_keys=True), json.dumps(recorded[key], sort_keys=True), key)

    def test_inspect_gives_every_recorded_key(self):
        for folder, ignored in (("modules", CALL_OF_A_BARE_MODULE), ("containers", frozenset())):
            for recorded in json.loads((DATA / folder / "index.json").read_text()):
                with self.subTest(recorded["file"]):
                    self.assert_describes(xjit("inspect", DATA / folder / recorded["file"]), recorded, ignored)

    def test_check_accepts_the_models_that_ran(self):
        for recorded in json.loads((DATA / "containers/index.json").read_text()):
            if "runs_on_cpu" in recorded:
                report = xjit("check", DATA / "containers" / recorded["file"], "--target=2.19.1")
                self.assertEqual(report["verdict"] == "accepted", recorded["runs_on_cpu"], recorded["file"])


if __name__ == "__main__":
    XJIT, DATA = sys.argv.pop(1), Path(sys.argv.pop(1))
    unittest.main()
