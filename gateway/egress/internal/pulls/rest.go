package pulls

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	graphQLPath    = "/graphql"
	requestTimeout = time.Minute
	maxAnswer      = 16 << 20
	// A list that is longer than maxPages or maxListBytes is an error.
	maxPages     = 100
	maxListBytes = 64 << 20
)

// rest makes JSON requests of a forge's API with the gateway's token. Its errors are safe to show to a sandbox.
type rest struct{ forge *forge.Forge }

// A statusError is an answer of the forge's that is not a success.
type statusError struct {
	status           int
	request, message string
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the forge answered %d to %s: %.300s", e.status, e.request, e.message))
}

// get decodes the answer for path, which is escaped, is below the API's root, and may have a query.
func (r rest) get(ctx context.Context, path string, result any) error {
	return r.do(ctx, http.MethodGet, path, nil, result)
}

// do sends body, and decodes the answer into result. Either may be nil.
func (r rest) do(ctx context.Context, method, path string, body, result any) error {
	answer, _, err := r.send(ctx, method, path, body)
	if err == nil && result != nil && (json.Unmarshal(answer, result) != nil || string(bytes.TrimSpace(answer)) == "null") {
		return unreadable(path)
	}
	return err
}

func unreadable(path string) error {
	path, _, _ = strings.Cut(path, "?")
	return fault.New(fault.Unreachable, "the forge's answer for %s is unreadable or cut short", path)
}

func (r rest) send(ctx context.Context, method, path string, body any) ([]byte, http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // Callers pass plain structs.
	}
	address := r.forge.API.String() + path
	if path == graphQLPath {
		address = r.forge.GraphQLURL()
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(encoded))
	if err != nil {
		return nil, nil, fault.New(fault.BadInput, "cannot make a request for %.200q", path)
	}
	token, err := r.forge.Token()
	if err != nil {
		return nil, nil, fault.New(fault.Internal, "the gateway cannot get its token for %s; an operator should check `forges`", r.forge.URL)
	}
	request.Header = http.Header{
		"Authorization": {"token " + token}, "User-Agent": {"sandgate"},
		"Accept": {"application/json"}, "Content-Type": {"application/json"},
	}
	response, err := r.forge.Transport.RoundTrip(request)
	if err != nil {
		return nil, nil, fault.New(fault.Unreachable, "no answer from %s: %v", request.URL.Host, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil || len(answer) > maxAnswer {
		return nil, nil, unreadable(path)
	}
	answer = bytes.ReplaceAll(answer, []byte(token), []byte("[token]"))
	if response.StatusCode/100 != 2 {
		var problem struct{ Message string }
		_ = json.Unmarshal(answer, &problem) // The status alone will do.
		route, _, _ := strings.Cut(path, "?")
		return nil, nil, &statusError{response.StatusCode, method + " " + route, problem.Message}
	}
	return answer, response.Header, nil
}

// eachPage passes visit the pages of path, whose query must already give their size,
// until visit returns false. It never follows a Link, which could lead the token elsewhere.
func (r rest) eachPage(ctx context.Context, path string, visit func(page []byte, header http.Header) (more bool, err error)) error {
	size := 0
	for page := 1; page <= maxPages && size <= maxListBytes; page++ {
		answer, header, err := r.send(ctx, http.MethodGet, path+"&page="+strconv.Itoa(page), nil)
		if err != nil {
			return err
		}
		if more, err := visit(answer, header); err != nil || !more {
			return err
		}
		size += len(answer)
	}
	path, _, _ = strings.Cut(path, "?")
	return fault.New(fault.TooLarge, "the list at %s is too long for the gateway to read in full", path)
}
