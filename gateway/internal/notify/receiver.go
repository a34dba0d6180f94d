package notify

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/sync/semaphore"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
)

const (
	// A message is posted at most maxTries times. The pause between two tries starts at firstPause, and doubles.
	maxTries    = 5
	firstPause  = time.Second
	postTimeout = 10 * time.Second
	// Each receiver has at most maxBacklog undelivered messages, and maxPosts requests under way.
	maxBacklog = 256
	maxPosts   = 4
)

// An endpoint is all that makes one receiver differ from another.
type endpoint struct{ name, url, format, secret string }

type receiver struct {
	endpoint
	signer         *webhooks.Webhook // nil if posts are not signed
	backlog, posts *semaphore.Weighted
	// ctx is set when the receiver is put in force, and ends when it no longer is.
	ctx    context.Context
	cancel context.CancelFunc
}

func newReceiver(name string, settings config.Receiver) (_ *receiver, err error) {
	r := &receiver{endpoint: endpoint{name: name, format: settings.Format}, backlog: semaphore.NewWeighted(maxBacklog), posts: semaphore.NewWeighted(maxPosts)}
	if r.url, r.secret, err = settings.Resolve(); err != nil {
		return nil, err
	}
	if r.secret != "" {
		if r.signer, err = webhooks.NewWebhook(r.secret); err != nil {
			return nil, fmt.Errorf("the variable %s (secret_env) must hold whsec_ and then base64: make one with `echo whsec_$(openssl rand -base64 32)`", settings.SecretEnv)
		}
	}
	return r, nil
}

// deliver posts m until the receiver takes it, refuses it for good, or has had all its tries.
func (r *receiver) deliver(transport http.RoundTripper, m *message) error {
	body, err := m.encode(r.format)
	if err != nil {
		return err
	}
	// A redirect would carry the message to a place that the operator did not name.
	client := &http.Client{Transport: transport, Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	id := "msg_" + rand.Text() // Each try has the same id, by which a receiver can drop a repeat.
	for try, pause := 1, firstPause; ; try, pause = try+1, 2*pause {
		status, err := r.post(client, id, body)
		if status/100 == 2 {
			return nil
		}
		mayPass := err != nil || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		if err == nil {
			err = fmt.Errorf("the receiver answered %d", status)
		}
		if !mayPass || try == maxTries {
			return err
		}
		select {
		case <-time.After(pause):
		case <-r.ctx.Done():
			return errors.New("the gateway is stopping, or the receiver has left the configuration")
		}
	}
}

func (r *receiver) post(client *http.Client, id string, body []byte) (status int, err error) {
	if err := r.posts.Acquire(r.ctx, 1); err != nil {
		return 0, err
	}
	defer r.posts.Release(1)
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the URL is not valid")
	}
	now := time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if r.signer != nil {
		signature, err := r.signer.Sign(id, now, body)
		if err != nil {
			return 0, err
		}
		request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	}
	response, err := client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		// Some services put the secret in the host's name.
		return 0, errors.New(strings.ReplaceAll(err.Error(), request.URL.Hostname(), mask.Mark))
	}
	_ = response.Body.Close() // Only the status counts.
	return response.StatusCode, nil
}
