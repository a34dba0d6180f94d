package tools

import (
	"fmt"
	"path"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// An agentSetup adapts an agent that the sandbox's variables alone do not get to work. With its
// credential, it also turns off telemetry and update checks, whose hosts would only be refused.
type agentSetup struct {
	program string
	// keyVar holds the placeholder if the sandbox has the agent's credential.
	keyVar string
	// withKey is shell code that runs if it does, whatever the program, since that may be a wrapper of the agent.
	withKey string
	// prepare runs then too, and also for the agent without its credential.
	prepare string
	// args are shell words for the agent with its credential. They go before the user's, which can override them.
	args string
}

var agentSetups = []agentSetup{
	{
		program: "claude", keyVar: "ANTHROPIC_API_KEY",
		withKey: `export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="${CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC-1}"`,
		// Claude Code's first start ends unless it reaches Anthropic's own hosts, and it asks before it uses a key.
		prepare: createFile(`"${CLAUDE_CONFIG_DIR:-$HOME}"`, ".claude.json",
			`{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["`+wire.PlaceholderToken+`"]}}`),
	},
	{
		program: "codex", keyVar: "OPENAI_API_KEY",
		// Codex does not read OPENAI_BASE_URL. A provider of its own also keeps it from trying WebSockets.
		// A login shell would lose the sandbox's PATH, and the plugins' catalogue is fetched at each start.
		args: `-c model_provider=sandgate -c "model_providers.sandgate={name='Sandgate',base_url='$OPENAI_BASE_URL',env_key='OPENAI_API_KEY'}"` +
			` -c allow_login_shell=false -c features.plugins=false -c analytics.enabled=false -c check_for_update_on_startup=false`,
	},
	{
		program: "gemini", keyVar: "GEMINI_API_KEY",
		// Given a base URL, Gemini CLI picks a kind of login that it then rejects.
		withKey: createFile(`"${GEMINI_CLI_HOME:-$HOME}"/.gemini`, "settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},`+
			`"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`),
		// It runs commands without git's system settings, which lead to the gate.
		prepare: fmt.Sprintf(`[ ! -e %[1]s ] || export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=%[1]s`, `"$GIT_CONFIG_SYSTEM"`+wire.GitGlobalSuffix),
	},
}

// createFile returns shell code that writes a missing file if it can. dir is a shell word, and text holds no single quote.
func createFile(dir, name, text string) string {
	return fmt.Sprintf(`[ -e %[1]s/%[2]s ] || { { [ -d %[1]s ] || mkdir -p %[1]s; } && echo '%[3]s' >%[1]s/%[2]s; } 2>/dev/null`, dir, name, text)
}

// agentScript returns shell code that runs before program does, with the program's arguments in "$@".
func agentScript(program string) string {
	var script strings.Builder
	for _, s := range agentSetups {
		always, withKey := "", s.prepare+"\n"+s.withKey
		if path.Base(program) == s.program {
			always, withKey = s.prepare, fmt.Sprintf("%s\nset -- %s \"$@\"", s.withKey, s.args)
		}
		fmt.Fprintf(&script, "%s\nif [ \"${%s-}\" = %s ]; then :\n%s\nfi\n", always, s.keyVar, wire.PlaceholderToken, withKey)
	}
	return script.String()
}
