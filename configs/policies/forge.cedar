// Merging and moving branches through a forge's API.

@id("forbid_gh_pr_merge")
@summary("merging a pull request")
@description("Merging a pull request is left to a reviewer. Leave it open and report its URL; `gh pr view` and `gh pr checks` show how it stands.")
forbid (principal, action == Action::"forge:merge", resource);

@id("forbid_forge_move_main")
@denies("moving a protected branch through a forge's API")
@description("This API call can move a protected branch. Name a topic branch in the call, or commit to one with git, and open a pull request with `gh pr create`.")
forbid (principal, action == Action::"forge:move_ref", resource)
when { context.protected };
