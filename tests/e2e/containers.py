"""Starting a target in mount and pid namespaces of its own."""

import re
import shutil

from harness import BUILT, LIBRARIES
from procfs import children_of

# An overlay, where /usr/bin/env is our program and the host's file of that name is another.
ENTER = """mount -t tmpfs none scratch; cd scratch; mkdir upper work root
    mount -t overlay overlay -o lowerdir=../image,upperdir=upper,workdir=work root
    exec chroot root /usr/bin/env "$@" """


def make_image(lab, image, program):
    for folder in ("usr/bin", "lib64", "lib/x86_64-linux-gnu", "tmp", "../scratch"):
        (image / folder).mkdir(parents=True)
    shutil.copy(LIBRARIES / "libc.so.6", image / "lib/x86_64-linux-gnu")
    shutil.copy(LIBRARIES / "ld-linux-x86-64.so.2", image / "lib64")
    build_id = re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", BUILT / program))[1]
    debug = image / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    lab.run("objcopy", "--only-keep-debug", BUILT / program, debug)
    lab.run("strip", "-o", image / "usr/bin/env", BUILT / program)


def contain(lab, program, *arguments):
    """A lab's containers are all of one image."""
    if not (lab.folder / "image").exists():
        make_image(lab, lab.folder / "image", program)
    outer = lab.start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, "-",
                      *arguments)
    outer.expect("ready")
    return outer, children_of(outer.pid)[0]
