package console

import (
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// keyField is the field in which static/sign-in.js sends the sign-in's key with every form.
const keyField = "sign_in_key"

var (
	errSignedOut = fault.New(fault.Unauthorized, "your session has ended, so nothing was done: sign in again")
	errNoKey     = fault.New(fault.Unauthorized, "nothing was done, because the form lacks this sign-in's key: allow JavaScript and site data, and sign in again")
)

// A signInForm is the data of the sign-in page. With a Key, the page stores that and goes on to Next.
type signInForm struct{ Next, Problem, Key string }

func (d *door) addSignInRoutes() {
	d.mux.HandleFunc("GET /ui/sign-in", func(w http.ResponseWriter, r *http.Request) {
		d.showSignIn(w, r, http.StatusOK, signInForm{Next: r.URL.Query().Get("next")})
	})
	d.mux.HandleFunc("POST /ui/sign-in", func(w http.ResponseWriter, r *http.Request) {
		if err := withForm(d.signIn)(w, r, nil); err != nil {
			d.refuseSignIn(w, r, r.PostForm.Get("next"), err)
		}
	})
	d.mux.Handle("POST /ui/sign-out", d.signedIn(d.signOut))
}

func (d *door) showSignIn(w http.ResponseWriter, r *http.Request, status int, form signInForm) {
	form.Next = consoleAddress(form.Next)
	if err := d.render(w, r, nil, page{Template: "sign-in", Title: "Sign in", Status: status, Data: form}); err != nil {
		d.renderError(w, r, nil, err)
	}
}

func (d *door) refuseSignIn(w http.ResponseWriter, r *http.Request, next string, cause error) {
	e := fault.From(cause)
	status, _ := describeFault(e.Code)
	d.showSignIn(w, r, status, signInForm{Next: next, Problem: e.Message})
}

// consoleAddress returns the path and query of address if that is a page of the console, and otherwise the first page.
func consoleAddress(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "/ui/") || !strings.HasPrefix(path.Clean(u.Path)+"/", "/ui/") || u.Path == "/ui/sign-in" {
		return "/ui/"
	}
	return u.RequestURI()
}

func (d *door) signIn(w http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	caller, err := d.identify(r.PostForm)
	if err != nil {
		return err
	}
	secrets, err := caller.SignIn(r.Context())
	if err != nil {
		return err
	}
	setCookie(w, r, secrets.Cookie, int(time.Until(secrets.Expires).Seconds()))
	d.showSignIn(w, r, http.StatusOK, signInForm{Next: r.PostForm.Get("next"), Key: secrets.Key})
	return nil
}

func (d *door) identify(form url.Values) (*gateway.Caller, error) {
	if code := form.Get("code"); code != "" {
		return d.gateway.BySignInLink(code)
	}
	caller, err := d.gateway.ByToken(strings.TrimSpace(form.Get("token")), gateway.DoorConsole)
	if err != nil { // The gateway's own words are for a program, and point to an agent's token.
		return nil, fault.New(fault.Unauthorized, "no client has this token: paste the whole of an operator's token")
	}
	return caller, nil
}

func (d *door) signOut(w http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	signIn, err := d.findSignIn(r)
	if err == nil {
		err = signIn.End(r.Context())
	}
	if err != nil {
		return err
	}
	setCookie(w, r, "", -1)
	http.Redirect(w, r, "/ui/sign-in", http.StatusSeeOther)
	return nil
}

// cookieName has the port in it, since a browser would otherwise keep one cookie for all the gateways of a host.
func cookieName(r *http.Request) string {
	if _, port, err := net.SplitHostPort(r.Host); err == nil {
		return "sandgate-" + port
	}
	return "sandgate"
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/ui", MaxAge: maxAge, HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // Strict would turn away the link in a notification.
		Secure:   r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// findSignIn tries each cookie of the name, since a page on another port can add one.
func (d *door) findSignIn(r *http.Request) (*gateway.SignIn, error) {
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		if signIn, err := d.gateway.FindSignIn(cookie.Value); err == nil {
			return signIn, nil
		}
	}
	return nil, errSignedOut
}

// signedIn runs next, with the form read, for an operator who has signed in. It turns everyone else away.
func (d *door) signedIn(next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signIn, err := d.findSignIn(r)
		serve := next
		switch {
		case err != nil && onlyReads(r) && r.Header.Get("Accept") != "text/event-stream":
			http.Redirect(w, r, "/ui/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
			return
		case err != nil:
			d.refuseSignIn(w, r, referringPage(r), err)
			return
		case onlyReads(r): // A stream ends with the sign-in, but an act that has begun is finished.
			ctx, release := signIn.Bound(r.Context())
			defer release()
			r = r.WithContext(ctx)
		default:
			serve = d.withKey(signIn, next)
		}
		if err := withForm(serve)(w, r, signIn.Caller); err != nil {
			d.renderError(w, r, signIn.Caller, err)
		}
	})
}

// withKey runs next only if the form has the key, which it takes out so that no page repeats it.
func (d *door) withKey(signIn *gateway.SignIn, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
		if !signIn.HasKey(r.PostForm.Get(keyField)) {
			d.refuseSignIn(w, r, referringPage(r), d.gateway.RefuseLogin(gateway.DoorConsole, errNoKey))
			return nil
		}
		r.PostForm.Del(keyField)
		r.Form.Del(keyField)
		return next(w, r, caller)
	}
}

func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

func referringPage(r *http.Request) string {
	u, err := url.Parse(r.Referer())
	if err != nil {
		return ""
	}
	return u.RequestURI()
}

// operator returns the operator who sent r.
func (d *door) operator(r *http.Request) (*gateway.Caller, error) {
	signIn, err := d.findSignIn(r)
	if err != nil {
		return nil, err
	}
	return signIn.Caller, nil
}
