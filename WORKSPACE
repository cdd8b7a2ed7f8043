workspace(name = "reel")

load("//third_party:dependencies.bzl", "reel_dependencies")

reel_dependencies(offline = True)
