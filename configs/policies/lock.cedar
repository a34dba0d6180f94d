// The lock itself. It is loaded first, so every push is reported under this id.

@id("forbid_git_push")
@summary("any git push")
@description("Pushing is locked in this sandbox. Commit your work locally, and ask the operator to run `sandgate unlock` when it is ready to push.")
forbid (principal, action == Action::"git:push", resource)
unless { context.scratch };
