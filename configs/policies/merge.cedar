// Merging and rewriting in the local repository.

@id("forbid_git_merge")
@denies("`git merge`, and `git pull` unless it has `--ff-only` or rebases onto a named branch")
@summary("git merge, and git pull without --ff-only")
@description("Merging is left to a reviewer. Keep your commits on a topic branch; to catch up with the remote, use `git fetch` or `git pull --ff-only`.")
forbid (principal, action == Action::"git:merge", resource)
unless { context.scratch };

@id("forbid_git_rebase_main")
@summary("a rebase onto a protected branch")
@description("Rebasing onto a protected branch is left to a reviewer. Keep working on your branch as it is; to tidy your own commits, use `git rebase -i HEAD~N`.")
forbid (principal, action == Action::"git:rebase", resource)
when { context.protected }
unless { context.scratch };

@id("forbid_git_move_main")
@denies("moving a protected branch, as with `git branch -f`")
@summary("moving a protected branch by other means")
@description("This moves or deletes a protected branch. Put your commits on a topic branch instead, with `git switch -c my-topic`.")
forbid (principal, action == Action::"git:move_ref", resource)
when { context.protected }
unless { context.scratch };
