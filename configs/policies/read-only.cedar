// Reading, and nothing else.

@id("permit_read_command")
@summary("commands that only read, such as ls, cat, grep, git log and gh pr view")
@description("This command only reads.")
permit (principal, action == Action::"shell:spawn", resource)
when { context.read_only && !context.opaque };

@id("permit_read_file")
@summary("reading files")
@description("This only reads a file.")
permit (principal, action == Action::"file:read", resource);

// A request at the git gate needs no permit, so its writes must be forbidden explicitly.
@id("forbid_forge_write")
@denies("any write to a forge's API at the git gate")
@description("This sandbox may only read from the forge. Put what you would have written in your report.")
forbid (principal, action == Action::"forge:request", resource)
when { context.writes && context.tool == "git_gate" };
