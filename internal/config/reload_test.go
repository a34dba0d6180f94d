package config

import (
	"strings"
	"testing"
)

func TestPlainHTTPBeyondLoopback(t *testing.T) {
	dir := isolate(t)
	for _, address := range []string{"0.0.0.0:7420", ":7420", "[::]:7420", "gateway.example:7420"} {
		listen := oneBox + "listen:\n  http: '" + address + "'\n"
		_, err := Load(write(t, dir, "c.yaml", listen))
		wantError(t, err, "allow_plain_http")
		equal(t, len(mustLoad(t, dir, listen+"  allow_plain_http: true").Warnings), 1)
		equal(t, len(mustLoad(t, dir, listen+"  tls_cert: c.pem\n  tls_key: k.pem").Warnings), 0)
	}
}

func TestKeepRestartOnly(t *testing.T) {
	dir := isolate(t)
	running := mustLoad(t, dir, oneBox+"state_dir: old/state")
	next := mustLoad(t, dir, oneBox+"log: {format: json, level: warn}\n"+
		"listen: {http: 'localhost:1', ssh: 'localhost:2', tls_cert: c, tls_key: k, allowed_origins: ['https://a.example']}")
	keys, err := next.KeepRestartOnly(running)
	check(t, err)
	equal(t, keys, []string{"state_dir", "listen.http", "listen.tls_cert", "listen.allowed_origins", "listen.ssh", "log.format"})
	equal(t, next.Listen, running.Listen)
	equal(t, next.StateDir, running.StateDir)
	equal(t, next.Log, Log{Format: "text", Level: "warn"})

	_, err = mustLoad(t, dir, "sandboxes: [{name: box, working_dir: old, local: {}}]").KeepRestartOnly(running)
	wantError(t, err, "the state directory in use")
}

func TestFilesFromWindowsKeepTheirLineNumbers(t *testing.T) {
	dir := isolate(t)
	const rules = "// A note.\n\n@id(\"no_ls\")\nforbid (principal, action == Action::\"shell:spawn\", resource)\nwhen { context.program == \"ls\" };\n"
	const settings = oneBox + "# A note.\n\npolicy:\n  locked:\n    - team.cedar\n  disable_rules: [no_ls]\n"
	for _, save := range []func(string) string{
		func(text string) string { return text },
		func(text string) string { return "\ufeff" + text },
		func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		write(t, dir, "team.cedar", save(rules))
		equal(t, mustLoad(t, dir, save(settings)).Policy.Locked, []string{dir + "/team.cedar"})
		_, err := Load(write(t, dir, "c.yaml", save(settings+"  mood: x\n")))
		wantError(t, err, "c.yaml:10: policy.mood")
		write(t, dir, "team.cedar", save(strings.Replace(rules, "==", "= =", 2)))
		_, err = Load(write(t, dir, "c.yaml", save(settings)))
		wantError(t, err, "team.cedar:4")
	}
}
