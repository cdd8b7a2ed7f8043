"""A rule for //:package."""

def _headers(ctx):
    headers = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    own = [file for file in headers.to_list() if file.is_source and file.owner.workspace_name == ctx.label.workspace_name]
    return [DefaultInfo(files = depset(own))]

headers = rule(
    doc = "Reel's own headers, of `deps` and of all that they depend on.",
    implementation = _headers,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)
