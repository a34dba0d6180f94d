// Package dockerapi is the Docker door: the few routes of the Engine API that
// docker exec needs, with sandboxes in the place of containers. No request is
// ever passed on to an engine.
package dockerapi

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"time"

	"github.com/docker/docker/api/types"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// Clients settle on the lower of apiVersion and their own. These routes are
// alike in every version, so none is turned away.
const (
	apiVersion    = "1.51"
	minAPIVersion = "1.24"
)

// farewellTime is how long an exec that was ended has to tell its caller.
const farewellTime = time.Second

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
	web     *http.Server
	execs   *execTable
	started time.Time
	// calls is the context of every command. A request's own ends at a half-close.
	calls    context.Context
	endCalls context.CancelCauseFunc
}

// New returns a server that is yet to be given its listener.
func New(g *gateway.Gateway, options Options) *Server {
	s := &Server{gateway: g, options: options, execs: newExecTable(), started: time.Now()}
	s.calls, s.endCalls = context.WithCancelCause(context.Background())
	s.web = &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	return s
}

// Serve answers on a listener from [Listen]. It returns nil after Stop.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Stop takes no more commands, and ends those that outlast ctx, with its cause if
// that is a *fault.Error. The listener closes last, since a client comes back for its exit code.
func (s *Server) Stop(ctx context.Context) {
	s.execs.drain(ctx)
	if cause, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		s.endCalls(cause)
	}
	s.endCalls(fault.New(fault.Unreachable, "the gateway is stopping and ended this call, which may have run in part"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTime)
	defer cancel()
	s.execs.drain(ctx)
	if s.web.Shutdown(ctx) != nil {
		_ = s.web.Close() // Its only error is from the listener, which is closed.
	}
}

// A route answers a known caller, or returns an error before it has written anything.
type route func(http.ResponseWriter, *http.Request, *gateway.Caller) error

var versionPrefix = regexp.MustCompile(`^/v[0-9]+\.[0-9]+`)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]route{
		"GET /_ping":                  ping,
		"GET /version":                s.version,
		"GET /containers/json":        s.listContainers,
		"GET /containers/{ref}/json":  s.inspectContainer,
		"POST /containers/{ref}/exec": s.createExec,
		"POST /exec/{id}/start":       s.startExec,
		"GET /exec/{id}/json":         s.inspectExec,
		"/":                           s.refuse,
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
	return writeJSON(w, http.StatusOK, version)
}

func (s *Server) refuse(_ http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	return fault.New(fault.Forbidden, "%.20s %.200s is refused: this socket is a Sandgate gateway, which serves only docker exec, ps, inspect and version", r.Method, r.URL.Path)
}

var statuses = map[fault.Code]int{
	fault.BadInput:     http.StatusBadRequest,
	fault.Unauthorized: http.StatusForbidden,
	fault.Forbidden:    http.StatusForbidden,
	fault.NotFound:     http.StatusNotFound,
	fault.Conflict:     http.StatusConflict,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.TooMany:      http.StatusTooManyRequests,
	fault.Unreachable:  http.StatusServiceUnavailable,
}

func writeError(w http.ResponseWriter, failure *fault.Error) {
	status, known := statuses[failure.Code]
	if !known {
		status = http.StatusInternalServerError
	}
	if failure.Code == fault.TooMany {
		w.Header().Set("Retry-After", "1")
	}
	message := failure.Message
	// Programs match the engine's wording for what is missing.
	if failure.Code != fault.NotFound {
		message = "sandgate: " + message
	}
	_ = writeJSON(w, status, types.ErrorResponse{Message: message}) // A string always encodes.
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // A client that has left needs no answer.
	return nil
}
