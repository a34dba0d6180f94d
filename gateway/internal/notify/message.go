package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/escape"
)

// maxSlackText is the length at which Slack cuts a message.
const maxSlackText = 40_000

// A message is one notification. Its JSON is the body that Standard Webhooks recommends.
type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Data is an approval, or a merge's line in the record.
	Data any `json:"data"`
	// URL is the console's page for an approval.
	URL string `json:"url,omitempty"`

	// headline and details say the same to a person. Only details holds an agent's text.
	headline, details string
}

// requested links to the console at gatewayURL, unless that is nil.
func requested(a approvals.Approval, gatewayURL *string) *message {
	m := &message{
		Type: "approval.requested", Timestamp: a.Created, Data: a, details: a.Describe(),
		headline: fmt.Sprintf("An agent asks for approval. Answer with: sandgate approve %s, or: sandgate deny %[1]s --reason TEXT", a.ID),
	}
	if gatewayURL != nil {
		m.URL = *gatewayURL + "/ui/approvals/" + a.ID
	}
	return m
}

func merged(e audit.Entry) *message {
	v := e.Evidence
	return &message{
		Type: "pull_request.merged", Timestamp: e.Time, Data: e, headline: "An agent's pull request was merged.",
		details: escape.Exact(fmt.Sprintf("%s #%d  %s into %s  commit %s  sandbox %s  checks %v  reviewers %v  %s",
			e.Target, v.Number, v.Branch, v.Base, v.Commit, e.Sandbox, v.Checks, v.Reviewers, v.URL)),
	}
}

// A slackMessage turns off all that Slack would otherwise make of its text: formatting, links, mentions and previews.
type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	Parse       string `json:"parse"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func (m *message) encode(format string) ([]byte, error) {
	if format != config.FormatSlack {
		return json.Marshal(m)
	}
	// Slack reads <!channel> and <url|label> even where formatting is off.
	plain := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	headline := m.headline
	if m.URL != "" {
		headline += "\n<" + plain(m.URL) + "|Answer in the console>"
	}
	text := headline + "\n" + plain(m.details)
	if len(text) > maxSlackText { // Half a command would mislead.
		text = headline + "\nIt is too long for Slack to show whole. Read it first with: sandgate approvals"
	}
	return json.Marshal(slackMessage{Text: text, Parse: "none"})
}
