package pulls

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// Checks reads both of the ways in which CI reports to GitHub: statuses and check runs.
func (g github) Checks(ctx context.Context, commit string) ([]wire.PullCheck, error) {
	statuses, err := g.statuses(ctx, commit)
	if err != nil {
		return nil, err
	}
	runs, err := g.checkRuns(ctx, commit)
	if isNotAccessible(err) {
		err = fault.New(fault.Forbidden, "the gateway's token cannot read check runs, as no fine-grained personal token can: "+
			"an operator should give it a GitHub App with the Checks permission, or a classic token")
	}
	return append(statuses, runs...), err
}

func (g github) statuses(ctx context.Context, commit string) (checks []wire.PullCheck, err error) {
	type status struct {
		ID                          int64
		Context, State, Description string
		URL                         string `json:"target_url"`
	}
	statuses, err := githubList[status](ctx, g, g.root+"/commits/"+url.PathEscape(commit)+"/statuses", "")
	// GitHub ignores the letter case of a context.
	name := func(s status) string { return strings.ToLower(s.Context) }
	slices.SortFunc(statuses, func(a, b status) int { return cmp.Or(cmp.Compare(name(a), name(b)), cmp.Compare(b.ID, a.ID)) })
	for _, s := range slices.CompactFunc(statuses, func(a, b status) bool { return name(a) == name(b) }) {
		checks = append(checks, wire.PullCheck{Name: s.Context, State: statusState(s.State), Result: s.State, Description: s.Description, URL: s.URL})
	}
	return checks, err
}

// statusState returns the state of a gate for that of a commit's status, on any forge.
func statusState(status string) string {
	return cmp.Or(map[string]string{"success": wire.GatePassed, "pending": wire.GatePending}[status], wire.GateFailed)
}

type checkRun struct {
	ID                       int64
	Name, Status, Conclusion string
	Commit                   string `json:"head_sha"`
	URL                      string `json:"html_url"`
	App                      struct{ ID int64 }
	Output                   struct{ Title string }
}

// checkRuns returns each App's newest run of each name, so that one App cannot overrule another.
func (g github) checkRuns(ctx context.Context, commit string) (checks []wire.PullCheck, err error) {
	path := g.root + "/commits/" + url.PathEscape(commit) + "/check-runs"
	var runs []checkRun
	seen, total := map[int64]bool{}, 0
	// The default filter goes by the time of completion, which a run that has only been queued lacks.
	err = g.eachPage(ctx, githubQuery(path, "&filter=all"), func(answer []byte, header http.Header) (bool, error) {
		var page struct {
			Total int        `json:"total_count"`
			Runs  []checkRun `json:"check_runs"`
		}
		if json.Unmarshal(answer, &page) != nil || page.Runs == nil {
			return false, unreadable(path)
		}
		for _, run := range page.Runs {
			if seen[run.ID] = true; run.Commit == commit {
				runs = append(runs, run)
			}
		}
		total = max(total, page.Total)
		return hasNextPage(header, len(page.Runs)), nil
	})
	if err != nil || len(seen) < total {
		return nil, cmp.Or(err, unreadable(path))
	}
	bySource := func(a, b checkRun) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.App.ID, b.App.ID)) }
	slices.SortFunc(runs, func(a, b checkRun) int { return cmp.Or(bySource(a, b), cmp.Compare(b.ID, a.ID)) })
	for _, run := range slices.CompactFunc(runs, func(a, b checkRun) bool { return bySource(a, b) == 0 }) {
		check := wire.PullCheck{Name: run.Name, State: wire.GateFailed, Result: run.Conclusion, Description: run.Output.Title, URL: run.URL}
		if run.Status != "completed" {
			check.State, check.Result = wire.GatePending, run.Status
		} else if run.Conclusion == "success" {
			check.State = wire.GatePassed
		}
		checks = append(checks, check)
	}
	return checks, nil
}
