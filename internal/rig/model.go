package rig

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// LastWords is what a Model says when its script has run out.
const LastWords = "The script is finished."

// A Model is a scripted language model on loopback. It speaks the protocols of Anthropic, OpenAI
// (responses and chat) and Gemini, and demands Key. It has the agent run each command of its script
// with the agent's own shell tool, one in each turn.
type Model struct {
	URL, Key string

	script []string

	mu      sync.Mutex
	results []string
}

// A conversation is what a Model needs of a request, in any protocol.
type conversation struct {
	tools   []string // the names of the tools on offer
	results []string // of the calls so far, as text
	stream  bool
}

// A modelTurn is a call of a tool, or text if tool is empty.
type modelTurn struct {
	text            string
	id, tool, input string
}

// A modelProtocol reads a provider's requests and writes its replies.
type modelProtocol struct {
	read  func(r *http.Request, body []byte) (conversation, error)
	reply func(modelTurn) (whole string, events []string)
	// namedEvents says that each event has an "event:" line with its type.
	namedEvents bool
}

// shellTools has the input of each agent's shell tool, with a place for the command.
var shellTools = map[string]string{
	"Bash":              `{"command":%s}`, // Claude Code
	"run_shell_command": `{"command":%s}`, // Gemini CLI
	codexTool:           `text((await tools.exec_command({cmd: %s, yield_time_ms: 30000})).output)`,
}

// codexTool takes JavaScript, not JSON.
const codexTool = "exec"

// NewModel starts a model that lasts as long as the test.
func NewModel(t testing.TB, script ...string) *Model {
	m := &Model{Key: "real-" + rand.Text(), script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", m.handler(t, modelProtocol{readAnthropic, replyAnthropic, true}))
	mux.Handle("POST /v1/responses", m.handler(t, modelProtocol{readResponses, replyResponses, true}))
	mux.Handle("POST /v1/chat/completions", m.handler(t, modelProtocol{readChat, replyChat, false}))
	mux.Handle("POST /v1beta/models/{call}", m.handler(t, modelProtocol{readGemini, replyGemini, false}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// Results returns what the agent has reported of each command so far.
func (m *Model) Results() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.results)
}

func (m *Model) handler(t testing.TB, p modelProtocol) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		keys := []string{r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
		if !slices.Contains(keys, m.Key) {
			t.Errorf("%s reached the model without its key", r.URL)
			http.Error(w, "the key is wrong", http.StatusBadRequest) // which no agent retries
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the agent has left
		}
		c, err := p.read(r, body)
		if err != nil {
			t.Errorf("the model cannot read %s: %v", r.URL, err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		whole, events := p.reply(m.next(c))
		if !c.stream {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, whole)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			var head struct{ Type string }
			if p.namedEvents && json.Unmarshal([]byte(event), &head) == nil {
				fmt.Fprintf(w, "event: %s\n", head.Type)
			}
			fmt.Fprintf(w, "data: %s\n\n", event)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// next goes by the conversation alone, so that a retry or a request on the side, as for a title,
// takes no step of the script.
func (m *Model) next(c conversation) modelTurn {
	m.mu.Lock()
	defer m.mu.Unlock()
	step := len(c.results)
	if step > len(m.results) {
		m.results = c.results
	}
	for _, tool := range c.tools {
		if input, ok := shellTools[tool]; ok && step < len(m.script) {
			return modelTurn{id: fmt.Sprintf("call_%d", step), tool: tool, input: fmt.Sprintf(input, jsonString(m.script[step]))}
		}
	}
	return modelTurn{text: LastWords}
}

func jsonString(text string) []byte {
	data, _ := json.Marshal(text)
	return data
}
