package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// verifyWait is how long the button waits for a verification. The page shows the end of a longer one when it comes.
const verifyWait = 3 * time.Second

func (d *door) recordRoutes() []route {
	return []route{
		{"GET /ui/record", d.showRecord},
		{"GET /ui/record/{line}", d.showRecordLine},
		{"GET /ui/record/chain", d.showChain},
		{"POST /ui/record/chain", verifyChain},
	}
}

type recordPage struct {
	Query gateway.RecordQuery
	// Problem says what is wrong with the query.
	Problem    string
	Filtered   bool
	Sandboxes  []gateway.Status
	Rows       []recordRow
	SearchedTo time.Time
	// Newest and Older are the addresses of other pages, if there are any.
	Newest, Older string
	Chain         gateway.Verification
}

// A recordRow is a line of the record, with its result merged in if that is known.
type recordRow struct{ gateway.Event }

// Kind is the name of the line's event.
func (r recordRow) Kind() string { return r.Event.Event }

// Summary says what was asked.
func (r recordRow) Summary() string {
	if r.Path == "" && r.Code+r.Command != "" {
		return cmp.Or(r.Code, r.Command)
	}
	words := []string{r.Op, r.Path, r.Job, r.Template, r.Target}
	for _, ref := range r.Refs {
		words = append(words, ref.Ref)
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "), r.Tool, r.Reason, r.Kind())
}

// A badge is a word about an outcome, and the class that colours it.
type badge struct{ Label, Tone string }

// Badge says how the line ended.
func (r recordRow) Badge() badge {
	switch {
	case r.Verdict == audit.Deny:
		return badge{"denied", "bad"}
	case r.Verdict == audit.LogOnly:
		return badge{"log only", "warn"}
	case r.Error == string(fault.Pending):
		return badge{"asked", "warn"}
	case r.Op == audit.PushRejected:
		return badge{"rejected", "warn"}
	case r.Failed():
		return badge{r.Outcome(), "warn"}
	case r.AwaitsResult():
		return badge{"allowed", "info"}
	case r.Verdict == "":
		return badge{"noted", ""}
	}
	return badge{"ok", "ok"}
}

// recordRows makes one row of each line and its result, where entries, which are newest first, hold both.
func recordRows(entries []gateway.Event) (rows []recordRow) {
	awaiting := map[string]int{}
	for _, e := range slices.Backward(entries) {
		if i, found := awaiting[e.ID]; found && e.Event == audit.Result {
			began := rows[i].Time
			rows[i].Event = rows[i].WithResult(e)
			rows[i].Time = began
			continue
		}
		if e.AwaitsResult() {
			awaiting[e.ID] = len(rows)
		}
		rows = append(rows, recordRow{e})
	}
	slices.Reverse(rows)
	return rows
}

func (d *door) showRecord(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	filter := url.Values{}
	query := gateway.RecordQueryFrom(func(name string) string {
		value := strings.TrimSpace(r.Form.Get(name))
		if value != "" && name != "before" {
			filter.Set(name, value)
		}
		return value
	})
	data := &recordPage{Query: query, Filtered: len(filter) > 0, Sandboxes: caller.Sandboxes()}
	p := page{Template: "record", Title: "Record", Section: sectionRecord, Data: data}
	found, err := caller.SearchRecord(r.Context(), query)
	if failure := fault.From(err); err != nil && failure.Code == fault.BadInput {
		data.Problem, p.Status = failure.Message, http.StatusBadRequest
	} else if err != nil {
		return err
	}
	data.Rows, data.SearchedTo = recordRows(found.Entries), found.SearchedTo
	if query.Before != "" {
		data.Newest = "/ui/record?" + filter.Encode()
	} else if !data.Filtered { // A search may read the whole record, so it is not repeated at each event.
		p.Watch = watchAll
	}
	if found.Next != 0 {
		filter.Set("before", strconv.FormatUint(found.Next, 10))
		data.Older = "/ui/record?" + filter.Encode()
	}
	if r.Header.Get("Sandgate-Live") == "" { // The script reads the chain from its own address.
		data.Chain, _ = caller.Verification(r.Context()) // That address shows the error.
	}
	return d.render(w, r, caller, p)
}

func (d *door) showChain(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	chain, err := caller.Verification(r.Context())
	if err != nil {
		return err
	}
	return d.execute(w, page{Template: "record"}, "chain", chain)
}

func verifyChain(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	ctx, cancel := context.WithTimeout(r.Context(), verifyWait)
	defer cancel()
	if _, err := caller.VerifyRecord(ctx); err != nil {
		return err
	}
	http.Redirect(w, r, "/ui/record", http.StatusSeeOther)
	return nil
}

type recordLinePage struct {
	// Row has the result merged in, and Began is the time of the line itself.
	Row       recordRow
	Began     time.Time
	During    []recordRow
	Truncated bool
	JSON      string
}

func (d *door) showRecordLine(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	detail, err := caller.RecordDetail(r.Context(), r.PathValue("line"))
	if err != nil {
		return err
	}
	e := detail.Entry
	data := &recordLinePage{Row: recordRow{e}, Began: e.Time, Truncated: detail.Truncated}
	p := page{Template: "record-line", Title: "Line " + strconv.FormatUint(e.Seq, 10), Section: sectionRecord, Data: data}
	for _, e := range detail.During {
		data.During = append(data.During, recordRow{e})
	}
	var text strings.Builder
	encoder := web.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	if err := encodeLines(encoder, &e, detail.Result); err != nil {
		return err
	}
	if data.JSON = text.String(); detail.Result != nil {
		data.Row.Event = e.WithResult(*detail.Result)
	} else if e.AwaitsResult() {
		p.Watch = e.Sandbox
	}
	return d.render(w, r, caller, p)
}

func encodeLines(encoder *json.Encoder, line, result *gateway.Event) error {
	if err := encoder.Encode(line); err != nil || result == nil {
		return err
	}
	return encoder.Encode(result)
}
