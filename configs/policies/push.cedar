// What a push may not do, locked or not. The first rule that matches is reported.

@id("forbid_git_push_main")
@summary("a push to a protected branch")
@description("This push reaches a protected branch. Push a topic branch instead, as in `git push origin HEAD:my-topic`, and open a pull request.")
forbid (principal, action == Action::"git:push", resource)
when { context.protected }
unless { context.scratch };

@id("forbid_git_push_bare")
@summary("a push that does not name its branch")
@description("This push does not say which branch it updates. Name the remote and the branch, as in `git push -u origin my-topic`.")
forbid (principal, action == Action::"git:push", resource)
when { context.bare }
unless { context.scratch };

@id("forbid_git_push_tag")
@summary("pushing a tag")
@description("Pushing a tag can start a release. Push a topic branch without tags and leave tagging to the operator, who can also list this rule in disable_rules.")
forbid (principal, action == Action::"git:push", resource)
when { context.tag }
unless { context.scratch };

@id("forbid_git_push_delete")
@summary("deleting a remote branch")
@description("This push deletes a remote branch. Leave the branch in place and tell the operator, who can also list this rule in disable_rules.")
forbid (principal, action == Action::"git:push", resource)
when { context.delete }
unless { context.scratch };

@id("forbid_unknown_word")
@denies("a git or forge command whose effect cannot be known, as in `git $X`")
@description("What this command does depends on a word that is not known until it runs. Write the subcommand and the branch out, as in `git push origin my-topic`; if you need a value, print it in one call and use it in the next.")
forbid (principal, action == Action::"shell:unknown_word", resource)
unless { context.spawn_check && !context.remote && !context.args_known };
