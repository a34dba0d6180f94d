package wrap

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// SSHValueFlags lists the flags of ssh that take a value.
const SSHValueFlags = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"

const (
	containerFlags = "-H -c -l -f -p -u -w --host --context --config --log-level --file --project-name --project-directory " +
		"--profile --env-file --user --workdir --detach-keys --index --url --connection --namespace"
	containerRunFlags = containerFlags + " -a -h -m -v --add-host --attach --cap-add --cap-drop --cidfile --cpus --device --dns " +
		"--expose --gpus --group-add --hostname --ipc --label --link --log-driver --log-opt --memory --mount --name --net --network " +
		"--pid --pids-limit --platform --publish --pull --restart --runtime --security-opt --shm-size --tmpfs --ulimit --userns " +
		"--volume --volumes-from"
	nodeFlags = "-p -w -F --package --workspace --filter --prefix --registry --cache"
	uvFlags   = "-p -w -i -f --python --with --with-editable --with-requirements --project --package --extra --group --no-group " +
		"--only-group --env-file --index --index-url --default-index --extra-index-url --find-links --from --cache-dir --config-file --color"
)

// wrappers lists the built-in wrappers. In Command, commas separate alternatives for one word.
func wrappers() []Wrapper {
	return []Wrapper{
		// Wrappers that change how a process runs.
		{Command: "exec", Value: "-a", transparent: true},
		{Command: "nice", Value: "-n --adjustment", transparent: true},
		{Command: "timeout,gtimeout", Value: "-k -s --kill-after --signal", Operands: 1, transparent: true},
		{Command: "stdbuf", Value: "-i -o -e --input --output --error", transparent: true},
		{Command: "busybox,toybox", transparent: true},
		{Command: "nohup,setsid,unbuffer,chronic,ifne,eatmydata,nocache,torsocks,tini,dumb-init,catchsegv,valgrind,linux32,linux64"},
		{
			Command: strings.ReplaceAll(program.Loaders, " ", ","), noRun: "--list --verify",
			Value: "--library-path --preload --audit --argv0 --inhibit-rpath --glibc-hwcaps-prepend --glibc-hwcaps-mask",
		},
		{Command: "time", Value: "-f -o --format --output"},
		{Command: "ionice", Value: "-c -n --class --classdata", noRun: "-p -P -u"},
		{Command: "taskset", Operands: 1, noRun: "-p --pid"},
		{Command: "chrt", Value: "-T -P -D", Operands: 1, noRun: "-p --pid"},
		{Command: "prlimit", Value: "-o --output", noRun: "-p --pid"},
		{Command: "numactl", Value: "-C -N -m -i -p --physcpubind --cpunodebind --membind --interleave --preferred"},
		{Command: "setarch,faketime", Operands: 1},
		{Command: "caffeinate", Value: "-t -w"},
		{Command: "flock", Value: "-w -E --timeout --wait --conflict-exit-code", Operands: 1, script: "-c --command"},
		{Command: "watch", Value: "-n -q --interval --equexit", joinArgs: true, direct: "-x --exec"},
		{Command: "entr", shell: "-s"},
		{Command: "strace,ltrace", Value: "-a -b -e -I -o -O -p -P -s -S -u -U -X --output --trace --user", env: "-E --env"},
		{Command: "perf stat,record,trace", Value: "-e -o -r -F -C -p -x --event --output --repeat"},
		{Command: "script", Value: "-E -I -O -B -T -m -o --log-out --log-in --log-io", Operands: 1, script: "-c --command", login: true},
		{Command: "xvfb-run", Value: "-e -f -n -p -s -w --server-args --server-num --auth-file --error-file"},
		{Command: "proxychains,proxychains4", Value: "-f"},
		{Command: "ssh-agent", Value: "-a -E -O -P -t"},
		{Command: "sshpass", Value: "-p -f -d -P"},
		{Command: "dbus-run-session", Value: "--config-file"},
		{Command: "systemd-run", Value: "-u -p -M -H --unit --property --uid --gid --slice --description", env: "-E --setenv", chdir: "--working-directory"},
		{Command: "at,batch", Value: "-q -t -f", Operands: 8, login: true},

		// Wrappers that change the user or the namespace.
		{
			Command: "sudo", Value: "-u -g -h -p -C -R -T -U -r -t --user --group --host --prompt --close-from --chroot --role --type --command-timeout",
			chdir: "-D --chdir", noRun: "-l --list -e --edit -v --validate -V", assigns: true, login: true,
		},
		{Command: "doas", Value: "-u -a", noRun: "-C", login: true},
		{Command: "pkexec", Value: "--user", login: true},
		{Command: "gosu,su-exec,setuidgid", Operands: 1},
		{Command: "sg", Operands: 1, script: "-c", joinArgs: true, login: true},
		{Command: "setpriv", Value: "--reuid --regid --ruid --rgid --euid --egid --groups --inh-caps --ambient-caps --bounding-set --pdeathsig"},
		{Command: "fakeroot", Value: "-l -s -i -b", login: true},
		{Command: "chroot", Value: "--userspec --groups", Operands: 1, login: true},
		{Command: "nsenter", Value: "-t -S -G --target --setuid --setgid", login: true},
		{Command: "unshare", Value: "-R -S -G --root --setuid --setgid --map-user --map-group --propagation --setgroups", chdir: "-w --wd", login: true},
		{Command: "firejail"},
		{Command: "ip netns exec", Operands: 1},

		// Wrappers that run the command on another machine or in a container.
		{Command: "ssh,autossh", Value: SSHValueFlags, Operands: 1, noRun: "-G -N -V", joinArgs: true, login: true, remote: true},
		{Command: "docker,podman,nerdctl,docker-compose exec", Value: containerFlags, env: "-e --env", Operands: 1, remote: true},
		{Command: "docker,podman,nerdctl container,compose exec", Value: containerFlags, env: "-e --env", Operands: 1, remote: true},
		{Command: "docker,podman,nerdctl,docker-compose run", Value: containerRunFlags, env: "-e --env", entrypoint: "--entrypoint", Operands: 1, remote: true},
		{Command: "docker,podman,nerdctl container,compose run", Value: containerRunFlags, env: "-e --env", entrypoint: "--entrypoint", Operands: 1, remote: true},
		{Command: "kubectl,oc exec", Value: "-c -n -s --container --namespace --context --kubeconfig --cluster --server", Operands: 1, afterDashes: true, remote: true},
		{Command: "lxc,incus exec", Value: "--cwd --user --group", env: "--env", Operands: 1, afterDashes: true, remote: true},
		{Command: "vagrant ssh", Operands: 1, script: "-c --command", remote: true},

		// Wrappers that set up a project's environment.
		{Command: "rtk"},
		{Command: "rtk proxy,err,test,summary"},
		{Command: "uv run", Value: uvFlags, chdir: "--directory"},
		{Command: "uv tool run", Value: uvFlags, chdir: "--directory"},
		{Command: "uvx", Value: uvFlags, chdir: "--directory"},
		{Command: "poetry,pipenv,pdm,hatch,rye,pixi run", Value: "-C -P -p -e --directory --project --environment --manifest-path"},
		{Command: "conda,mamba,micromamba run", Value: "-n -p -r --name --prefix --root-prefix", chdir: "--cwd"},
		{Command: "bundle,rbenv,pyenv,nodenv,asdf,opam,cabal,stack,composer exec", Value: "--gemfile --switch"},
		{Command: "rustup run", Operands: 1},
		{Command: "direnv exec", Operands: 1},
		{Command: "dotenv", Value: "-e -f -c", env: "-v"},
		{Command: "dotenv,dotenvx,doppler,op,devbox run", Value: "-f -e -p -c --file --env-file --project --config"},
		{Command: "cross-env", assigns: true},
		{Command: "mise,rtx exec,x", Value: "-j -E --jobs --env", chdir: "-C --cd", script: "-c --command", Operands: 8, afterDashes: true},
		{Command: "nix-shell", Value: "-A -I --attr", script: "--run --command", Operands: 8},
		{Command: "npx,bunx,pnpx", Value: nodeFlags, script: "-c --call"},
		{Command: "npm exec,x", Value: nodeFlags, script: "-c --call"},
		{Command: "pnpm,yarn exec,dlx", Value: "-F --filter --package", chdir: "-C --dir --cwd", shell: "-c --shell-mode"},

		// Terminal multiplexers.
		{
			Command: "tmux new,new-session,new-window,neww,split-window,splitw,run,run-shell,respawn-pane,popup,display-popup",
			Value:   "-L -S -f -F -l -n -s -t -x -y", env: "-e", chdir: "-c", joinSingle: true,
		},
		{Command: "screen", Value: "-c -e -h -p -s -S -t -T -Logfile", noRun: "-X -r -x"},
	}
}
