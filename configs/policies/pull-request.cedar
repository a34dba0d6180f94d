// Everyday git on the sandbox's own branches, and merging through the gateway's merge check.
// What only the gate can judge passes the earlier checks where it is gated, and nowhere else.

@id("forbid_git_push_main")
@summary("a push to a protected branch")
@description("This push reaches a protected branch. Push a topic branch instead, as in `git switch -c my-topic && git push -u origin my-topic`, and open a pull request.")
forbid (principal, action == Action::"git:push", resource)
when { context.protected }
unless { context.scratch };

@id("forbid_git_push_tag")
@summary("pushing a tag")
@description("Pushing a tag can start a release. Push a topic branch without tags and leave tagging to the operator, who can also list this rule in disable_rules.")
forbid (principal, action == Action::"git:push", resource)
when { context.tag }
unless { context.scratch };

@id("forbid_git_push_bare")
@denies("a push outside the git gate that names no branch")
@description("This push does not say which branch it updates, and is not known to go through the gateway. Name the remote and the branch, as in `git push -u origin my-topic`.")
forbid (principal, action == Action::"git:push", resource)
when { context.bare }
unless { context.scratch || context.gated };

@id("forbid_git_push_delete")
@denies("deleting a remote branch outside the git gate")
@description("This push deletes a remote branch, and is not known to go through the gateway, which alone can tell whose branch it is. Leave the branch in place and tell the operator.")
forbid (principal, action == Action::"git:push", resource)
when { context.delete }
unless { context.scratch || context.gated };

@id("forbid_git_push_foreign")
@summary("a push to an existing branch that this sandbox did not create")
@description("This push changes a branch that is not known to be this sandbox's own. Push to a new branch instead, as in `git push -u origin HEAD:my-topic`, or ask the operator to hand the branch over with `sandgate branch grant`.")
forbid (principal, action == Action::"git:push", resource)
when { context.foreign || context.force && !context.gated }
unless { context.scratch };

@id("forbid_unknown_word")
@denies("a git or forge command whose effect cannot be known, as in `git $X`")
@description("What this command does depends on a word that is not known until it runs. Write the subcommand and the branch out, as in `git push origin my-topic`; if you need a value, print it in one call and use it in the next.")
forbid (principal, action == Action::"shell:unknown_word", resource)
unless { context.spawn_check && !context.remote && !context.args_known };

@id("forbid_gh_pr_merge")
@summary("auto-merge, and a merge that does not go through the gateway")
@description("A pull request merges only through the gateway's check, and never by auto-merge or a queue. Use `sandgate-pr status --wait 10m` and then `sandgate-pr merge`.")
forbid (principal, action == Action::"forge:merge", resource)
unless { context.gated };

@id("forbid_forge_move_main")
@denies("moving a protected branch through a forge's API")
@description("This API call can move a protected branch. Commit to a topic branch with git instead, and open a pull request with `sandgate-pr create`.")
forbid (principal, action == Action::"forge:move_ref", resource)
when { context.protected };
