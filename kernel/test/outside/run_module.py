"""Usage: run_module.py MODULE [CRC32,...]. Runs test.test_MODULE, or the tests whose names have those checksums.

It prints a line as each test starts and ends, so that the host knows which one a guest died in.
"""

import fcntl
import gc
import os
import sys
import tempfile
import traceback
import unittest
import zlib
from collections.abc import Iterator

from test import support

# Tests replace and close the standard descriptors.
REPORT = fcntl.fcntl(1, fcntl.F_DUPFD_CLOEXEC, 200)
MODULE = f"test.test_{sys.argv[1]}"


def say(text: str) -> None:
    os.write(REPORT, f"\n{text}\n".encode(errors="backslashreplace"))


def name_of(test: unittest.TestCase) -> str:
    return test.id().removeprefix(f"{MODULE}.").replace(" ", "_")


def tests_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from tests_in(member) if isinstance(member, unittest.TestSuite) else [member]


class Result(unittest.TestResult):
    status = "fail"

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.status = "fail"
        say(f"@@ start {name_of(test)}")

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        say(f"@@ {self.status} {name_of(test)}")

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.status = "pass"

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.status = "skip"
        say(f"Skipped: {reason}")

    def addError(self, test: unittest.TestCase, error: tuple) -> None:
        say("".join(traceback.format_exception(*error)))

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, error: tuple | None) -> None:
        if error:
            self.addError(subtest, error)


def main() -> None:
    # As regrtest has them by default.
    support.use_resources = []
    support.verbose = 0
    os.chdir(tempfile.mkdtemp())
    tests = list(tests_in(unittest.defaultTestLoader.loadTestsFromName(MODULE)))
    if len(sys.argv) > 2:
        chosen = set(map(int, sys.argv[2].split(",")))
        tests = [test for test in tests if zlib.crc32(name_of(test).encode()) in chosen]
    del sys.argv[1:]
    # Many tests run the collector, which need not visit all that has been loaded.
    gc.freeze()
    say("\n".join(f"@@ listed {name_of(test)}" for test in tests))
    unittest.TestSuite(tests).run(Result())
    # A thread that a failed test left behind must not keep the guest alive.
    os._exit(0)


if __name__ == "__main__":
    main()
