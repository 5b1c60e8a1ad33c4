"""Runs bcc's memleak. Debian 12's binding passes bpf_attach_uprobe one argument too few, so whatever is
on the stack is taken for a reference counter's offset, and attaching fails on some machines."""

import ctypes
import runpy
from typing import Any

library: Any = __import__("bcc").lib
attach = library.bpf_attach_uprobe
attach.argtypes = [*attach.argtypes[:6], ctypes.c_uint32]
library.bpf_attach_uprobe = lambda *arguments: attach(*arguments[:6], 0)
runpy.run_path("/usr/sbin/memleak-bpfcc", run_name="__main__")
