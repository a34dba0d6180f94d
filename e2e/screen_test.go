package e2e

import "testing"

func TestResultsHoldWhatATerminalWouldShow(t *testing.T) {
	t.Parallel()
	const (
		frames = `for i in $(seq 4000); do printf '\r\033[32mstep %d\033[0m' $i; if [ $i = 2000 ]; then printf '\nwarning\n'; fi; done`
		shown  = "step 2000\nwarning\nstep 4000"
		short  = `printf 'a\r\033[1mb'`
		exact  = "a\r\x1b[1mb"
		// A secret that is partly in colour, as grep prints it.
		coloured = `printf 'hun\033[31mter2\033[0m-secret'`
	)
	s := start(t, onLocal(t), "env: [KEY=hunter2-secret]", "secret_env: [KEY]")
	r := s.bash(t, frames+" | tee /dev/stderr").ok(t)
	equal(t, "stdout", r.Output, shown)
	equal(t, "stderr", r.Error, shown)
	equal(t, "code's output", s.call(t, "sandbox_execute_code", input{"language": "bash", "code": frames}).ok(t).Output, shown)
	equal(t, "the secret", s.sh(t, coloured), "***")
	s.sh(t, frames+" >frames; "+coloured+" >secret")
	equal(t, "a job's secret", s.readJob(t, s.startJob(t, "cat secret")).Output, "***")
	job := s.startJob(t, "cat frames")
	s.gateway.recorded(t, " result ", "job="+job, "exit=0")
	equal(t, "a job's output", s.readJob(t, job).Output, shown)

	equal(t, "with raw", s.call(t, "sandbox_bash", input{"command": short + "; echo $KEY", "raw": true}).ok(t).Output, exact+"***\n")
	job = s.call(t, "sandbox_bash", input{"command": short, "raw": true, "background": true}).job(t).Job
	equal(t, "a job with raw", s.readJob(t, job).Output, exact)
	equal(t, "exec", s.gateway.cli(t, "exec", s.name, "-c", short), exact)
}
