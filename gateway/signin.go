package gateway

import (
	"context"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/signin"
	"github.com/sandgate/sandgate/internal/audit"
)

var usesConsole = call.Operator("use the console")

// A SignInLink lets one browser into the console, as the operator who asked for it.
type SignInLink struct {
	// Path follows the gateway's address. Its secret is in the fragment, so fetching a preview does not use it up.
	Path    string    `json:"path"`
	Expires time.Time `json:"expires"`
}

// SignInSecrets are what a browser keeps. Browsers send a cookie to every port of a
// host, so Cookie alone only reads. To act takes Key as well, which is kept for one origin.
type SignInSecrets struct {
	Cookie, Key string
	Expires     time.Time
}

// A SignIn is one browser in which an operator uses the console.
type SignIn struct {
	Caller *Caller
	entry  *signin.Entry
}

func (c *Caller) recordSignIn(ctx context.Context, op string, run func() error) error {
	return c.caller().Do(ctx, nil, call.Op{
		Entry: audit.Entry{Event: audit.Gateway, Op: op}, Who: usesConsole, Record: call.BeforeIfPossible, Urgent: true,
		Run: func(context.Context, *call.Call) error { return run() },
	})
}

// NewSignInLink gives an operator a link that works once.
func (c *Caller) NewSignInLink(ctx context.Context) (link SignInLink, err error) {
	err = c.recordSignIn(ctx, "sign_in_link", func() error {
		code, expires := c.gateway.signIns.NewLink(c.Name())
		link = SignInLink{"/ui/sign-in#code=" + code, expires.UTC()}
		return nil
	})
	return link, err
}

// BySignInLink identifies the operator who asked for the link that has code, and uses it up.
func (g *Gateway) BySignInLink(code string) (*Caller, error) {
	name, err := g.signIns.UseLink(code)
	if err != nil {
		return nil, g.RefuseLogin(DoorConsole, err)
	}
	return g.ByName(name, DoorConsole)
}

// SignIn signs an operator in. That ends after a day, or when the client's token changes or it is no longer an operator.
func (c *Caller) SignIn(ctx context.Context) (secrets SignInSecrets, err error) {
	err = c.recordSignIn(ctx, "sign_in", func() error {
		secrets.Cookie, secrets.Key, secrets.Expires = c.gateway.signIns.Begin(c.Name())
		return nil
	})
	return secrets, err
}

// FindSignIn returns the sign-in of cookie. A failure is not recorded, since every tab that was left open ends in one.
func (g *Gateway) FindSignIn(cookie string) (*SignIn, error) {
	entry, err := g.signIns.Find(cookie)
	if err != nil {
		return nil, err
	}
	caller, err := g.ByName(entry.Client, DoorConsole)
	if err != nil {
		return nil, err
	}
	return &SignIn{caller, entry}, nil
}

// HasKey reports whether key goes with the cookie.
func (s *SignIn) HasKey(key string) bool { return s.entry.HasKey(key) }

// Bound returns a context that also ends when the sign-in does.
func (s *SignIn) Bound(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.entry.Lasts, cancel)
	clock := s.Caller.gateway.calls.Clock
	expiry := clock.AfterFunc(clock.Until(s.entry.Expires), cancel)
	return ctx, func() {
		stop()
		expiry.Stop()
		cancel()
	}
}

// End signs the browser out.
func (s *SignIn) End(ctx context.Context) error {
	return s.Caller.recordSignIn(ctx, "sign_out", func() error { return s.Caller.gateway.signIns.End(s.entry) })
}
