"""Copies this interpreter, and the part of its library that server.py loads, into the folder given."""

import encodings.idna  # Loaded on the first use of a host name.
import os
import py_compile
import shutil
import sys

# A server of plain HTTP needs no OpenSSL, and asyncio does without it.
sys.modules["ssl"] = None
__import__("server")

output = sys.argv[1]
shutil.copy(sys.executable, os.path.join(output, "python3"))
library = os.path.dirname(os.__file__)
copy = os.path.join(output, "lib", os.path.basename(library))
os.makedirs(os.path.join(copy, "lib-dynload"))
for module in list(sys.modules.values()):
    path = getattr(module, "__file__", None) or ""
    target = os.path.join(copy, os.path.relpath(path or library, library))
    if path.startswith(library) and path.endswith(".so"):
        shutil.copy(path, target)
    elif path.startswith(library):
        py_compile.compile(path, target + "c", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
