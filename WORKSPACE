workspace(name = "reel")

load("//third_party:prefix.bzl", "prefix_repository")

[
    local_repository(
        name = name,
        path = "third_party/offline",
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]

prefix_repository(
    name = "deps",
    build_file = "//third_party:deps.BUILD",
)
