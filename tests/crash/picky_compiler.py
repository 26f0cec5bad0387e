"""Stands in for an MLIR tool: it checks brackets and names, and then crashes, in LLVM's manner, on two operations."""

import os
import re
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    text = re.sub(r"//.*", "", file.read())
scopes = [set()]
functions = set(re.findall(r"func\.func (@\w+)", text))
if any(text.count(pair[0]) != text.count(pair[1]) for pair in ("()", "[]", "{}")):
    sys.exit("error: unbalanced")
for line in map(str.strip, text.splitlines()):
    if line.startswith("}"):
        scopes.pop()
    defined = set(re.findall(r"(%\w+)(?=:| =)", line))
    if set(re.findall(r"[%@]\w+", line)) - defined - functions - set().union(*scopes):
        sys.exit("error: undefined name")
    if line.endswith("{"):
        scopes[-1] |= set(re.findall(r"^%\w+", line))
        scopes.append(set())
    scopes[-1] |= defined

for pattern, function in ((r"= math.ctlz %\w+ : f32", "lowerCtlz"), (r"= math.sqrt %\w+ : i1", "lowerSqrt")):
    if re.search(pattern, text):
        names = ["llvm::sys::PrintStackTrace(llvm::raw_ostream&, int)", "", "abort", f"mlir::{function}(Op*)", "main"]
        for number, name in enumerate(names):
            module = "/lib/libc.so.6" if number in (1, 2) else "/bin/opt"
            print(f" #{number} 0x{os.getpid() + number:016x} {name} ({module}+0x{number}0)", file=sys.stderr)
        os.abort()
