// Package dockerapi is the Docker door: the few routes of the Engine API that
// docker exec needs, with sandboxes in the place of containers. No request is
// ever passed on to an engine.
package dockerapi

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/docker/docker/api/types"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// Clients use the lower of apiVersion and their own. These routes are
// alike in every version, so none is turned away.
const (
	apiVersion    = "1.51"
	minAPIVersion = "1.24"
)

// Options are what New needs beside the gateway. All are required.
type Options struct {
	// Client is the name of the client that every connection counts as.
	Client  string
	Version string
	Log     *slog.Logger
}

// A Server is one client's door.
type Server struct {
	gateway *gateway.Gateway
	options Options
	server  *http.Server
	execs   *execTable
	started time.Time
	// calls is the context of every command. A request's own context will not do,
	// since it ends when the client closes its stdin.
	calls       context.Context
	cancelCalls context.CancelCauseFunc
}

// New returns a server. Call Serve to start it.
func New(g *gateway.Gateway, options Options) *Server {
	s := &Server{gateway: g, options: options, execs: newExecTable(), started: time.Now()}
	s.calls, s.cancelCalls = context.WithCancelCause(context.Background())
	s.server = web.NewServer(s.routes(), options.Log)
	return s
}

// Serve answers on a listener from [Listen]. It returns nil after Stop.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Stop refuses new commands, and cancels those that outlast ctx, with ctx's cause if that is
// a *fault.Error. The listener closes last, since a client asks for its exit code in another request.
func (s *Server) Stop(ctx context.Context) {
	s.execs.drain(ctx)
	if cause, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		s.cancelCalls(cause)
	}
	s.cancelCalls(web.ErrStopping)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), web.ErrorReplyTimeout)
	defer cancel()
	s.execs.drain(ctx)
	web.Close(ctx, s.server)
}

// A route answers a known caller, or returns an error before it has written anything.
type route func(http.ResponseWriter, *http.Request, *gateway.Caller) error

var versionPrefix = regexp.MustCompile(`^/v[0-9]+\.[0-9]+`)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]route{
		"GET /_ping":                    ping,
		"GET /version":                  s.version,
		"GET /containers/json":          s.listContainers,
		"GET /containers/{ref}/json":    s.inspectContainer,
		"GET /containers/{ref}/archive": s.getArchive,
		"PUT /containers/{ref}/archive": s.putArchive,
		"GET /images/{rest...}":         s.inspectImage,
		"POST /containers/{ref}/exec":   s.createExec,
		"POST /exec/{id}/start":         s.startExec,
		"POST /exec/{id}/resize":        s.resizeExec,
		"GET /exec/{id}/json":           s.inspectExec,
		"/":                             s.refuse,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			caller, err := s.gateway.ByName(s.options.Client, gateway.DoorDocker)
			if err == nil {
				err = answer(w, r, caller)
			}
			if err != nil {
				writeError(w, fault.From(err))
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", apiVersion)
		w.Header().Set("Ostype", "linux")
		w.Header().Set("Docker-Experimental", "false")
		http.StripPrefix(versionPrefix.FindString(r.URL.Path), mux).ServeHTTP(w, r)
	})
}

func ping(w http.ResponseWriter, _ *http.Request, _ *gateway.Caller) error {
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write([]byte("OK")) // A client that has left needs no answer.
	return nil
}

func (s *Server) version(w http.ResponseWriter, _ *http.Request, _ *gateway.Caller) error {
	version := types.Version{
		Version: s.options.Version, APIVersion: apiVersion, MinAPIVersion: minAPIVersion,
		GoVersion: runtime.Version(), Os: "linux", Arch: runtime.GOARCH,
	}
	version.Platform.Name = "Sandgate"
	return web.WriteJSON(w, http.StatusOK, version)
}

func (s *Server) refuse(_ http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	return fault.New(fault.Forbidden, "%.20s %.200s is refused: this socket is a Sandgate gateway, which serves only docker exec, cp, ps, inspect and version", r.Method, r.URL.Path)
}

var statuses = map[fault.Code]int{
	fault.BadInput:     http.StatusBadRequest,
	fault.Unauthorized: http.StatusForbidden,
	fault.Denied:       http.StatusForbidden,
	fault.Pending:      http.StatusForbidden,
	fault.Forbidden:    http.StatusForbidden,
	fault.NotFound:     http.StatusNotFound,
	fault.Conflict:     http.StatusConflict,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.TooMany:      http.StatusTooManyRequests,
	fault.Unreachable:  http.StatusServiceUnavailable,
}

func writeError(w http.ResponseWriter, failure *fault.Error) {
	status := cmp.Or(statuses[failure.Code], http.StatusInternalServerError)
	if failure.Code == fault.TooMany {
		w.Header().Set("Retry-After", "1")
	}
	message := failure.Message
	// Docker clients recognise a missing object by its message, so that gets no prefix.
	if failure.Code != fault.NotFound {
		message = "sandgate: " + strings.TrimPrefix(message, "sandgate: ")
	}
	_ = web.WriteJSON(w, status, types.ErrorResponse{Message: message}) // A string always encodes.
}
