"""Giving a target an allocator other than its C library's."""

from harness import LIBRARIES

PRELOADED = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
    "TBB malloc": "libtbbmalloc_proxy.so.2",
}
JEMALLOC_NAMES = ("malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx "
                  "rallocx xallocx dallocx sdallocx").split()


def preloading(name):
    """Nothing, for the name of a C library."""
    return {"LD_PRELOAD": PRELOADED.get(name, "")}


def prefixed_jemalloc(lab, prefix):
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in JEMALLOC_NAMES]
    lab.run("objcopy", *renames, LIBRARIES / "libjemalloc_pic.a", "libprefixed.a")
    lab.run("ar", "d", "libprefixed.a", "jemalloc_cpp.pic.o")
    return lab.folder / "libprefixed.a"
