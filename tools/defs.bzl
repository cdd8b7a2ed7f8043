"""Rules that give every Reel target the same flags and include paths."""

_FLAGS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wno-missing-field-initializers",
    # A multiply and an add are fused only where a kernel says so.
    "-ffp-contract=off",
]

# Reel is optimised even in a project that leaves Bazel in its default mode.
COPTS = _FLAGS + select({
    Label("//tools:fastbuild"): ["-O2", "-DNDEBUG"],
    "//conditions:default": [],
})

# Tests gain nothing from the optimiser, and build three times as fast without it.
TEST_COPTS = _FLAGS + ["-O0", "-U_FORTIFY_SOURCE"]

# The same objects make programs and libreel.so.
SHARED_COPTS = ["-fPIC", "-fno-semantic-interposition"]

def reel_library(name, copts = [], **kwargs):
    """A library whose headers are included as "reel/<package>/<file>".

    Other projects' libraries go in `implementation_deps`, which keeps their headers from its users.
    """
    native.cc_library(
        name = name,
        copts = COPTS + SHARED_COPTS + copts,
        include_prefix = ("reel/" + native.package_name()).rstrip("/"),
        linkstatic = True,
        # Ops and backends register themselves as the program starts, whether or not it names them.
        alwayslink = True,
        **kwargs
    )

def reel_binary(name, **kwargs):
    """A program."""
    native.cc_binary(name = name, copts = COPTS, **kwargs)

def reel_test_library(name, deps, srcs = [], **kwargs):
    """Helpers for tests, made of `<name>.h`, `<name>.cc` and any further `srcs`."""
    native.cc_library(
        name = name,
        testonly = True,
        srcs = [name + ".cc"] + srcs,
        hdrs = [name + ".h"],
        copts = TEST_COPTS,
        linkstatic = True,
        deps = deps,
        **kwargs
    )

def reel_test(name, deps = [], data = [], every_isa = False, on_vulkan = False, on_least_vulkan = False, **kwargs):
    """A GoogleTest program made of `<name>.cc`.

    Args:
      name: the target, and the stem of its source file.
      deps: what it needs beside the library and the test helpers.
      data: the files that it reads.
      every_isa: whether to run it again at each instruction set below the best.
      on_vulkan: whether to run it again with Vulkan as the default device.
      on_least_vulkan: the same, on a device that seems to have as little as Vulkan allows.
      **kwargs: passed to cc_test.
    """
    native.cc_test(
        name = name,
        srcs = [name + ".cc"],
        copts = TEST_COPTS,
        data = data,
        deps = deps + ["//tests:support"],
        **kwargs
    )
    for isa in ["baseline", "avx2"] if every_isa else []:
        native.sh_test(
            name = "%s_%s" % (name, isa),
            srcs = [name],
            data = data,
            env = {"REEL_ISA": isa},
            tags = ["lower_isa"],
        )
    vulkan_runs = {"_vulkan": ""} if on_vulkan else {}
    if on_least_vulkan:
        vulkan_runs["_least_vulkan"] = "narrow_stores,subgroups,long_dispatches"
    for suffix, without in vulkan_runs.items():
        native.sh_test(
            name = name + suffix,
            timeout = "eternal" if kwargs.get("size") == "large" else "long",
            srcs = [name],
            data = data,
            env = {"REEL_TEST_DEVICE": "vulkan", "REEL_VULKAN_WITHOUT": without},
            tags = ["vulkan", "vulkan_rerun"],
        )
