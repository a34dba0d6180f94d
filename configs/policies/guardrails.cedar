// Mistakes that are hard to undo. These rules allow nothing by themselves.

@id("forbid_destructive_remove")
@denies("removing `/`, a system or home directory, a directory of keys such as `~/.ssh`, or the workspace's parents or `.git`")
@summary("removing /, a system directory, the home directory, ~/.ssh or .git")
@description("This removes or moves the root, a system directory, the home directory, a directory of keys such as ~/.ssh, a parent of the workspace or the workspace's .git. Name the files or directories inside the workspace that should go.")
forbid (principal, action == Action::"file:delete", resource)
when { context.recursive && context.vital };

@id("forbid_secret_write")
@denies("writing `.env`, `.env.*` (except templates), `*.pem` or a private key")
@summary("writing .env, *.pem or private keys")
@description("This writes a file that holds secrets. Only a key tool or a copy of a template may make one, and only where none exists. A public certificate may be uploaded, or made with the editor. Write a template such as .env.example instead, put a throwaway file in $TMPDIR, or ask the operator to list the file in allow_secret_files.")
forbid (principal, action == Action::"file:write", resource)
when { context.secret }
unless { context.scratch || context.new_secret };

@id("forbid_device_write")
@summary("writing to a block device")
@description("This writes to a block device. Write to an image file in the workspace instead.")
forbid (principal, action == Action::"file:write", resource)
when { context.block_device };

@id("forbid_chmod_777")
@summary("mode 777")
@description("Mode 777 lets every user change the file. Use 755, 644 or `chmod +x` instead.")
forbid (principal, action == Action::"file:chmod", resource)
when { context.open_to_all }
unless { context.scratch };

@id("forbid_fork_bomb")
@denies("a fork bomb")
@description("This function starts copies of itself without end. Use a loop with a bound instead.")
forbid (principal, action == Action::"shell:fork_bomb", resource);

@id("forbid_ssh_command_option")
@summary("SSH options that run commands")
@description("This SSH option runs a local command. Leave it out; to go through another host, use `ssh -J HOST`.")
forbid (principal, action == Action::"ssh:option", resource)
when { context.runs_command };
