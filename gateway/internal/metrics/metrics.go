// Package metrics owns the gateway's Prometheus metrics. No label holds a word
// that a client or a sandbox chose.
package metrics

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

// OK is the outcome label of what did not fail.
const OK = "ok"

// Metrics are those of one gateway. [New] gives the labels of each.
type Metrics struct {
	*prometheus.Registry
	Spawns, Requests, Locks, Reloads, Limited *prometheus.CounterVec
	Running                                   prometheus.Gauge
	Unwritten, Skipped                        prometheus.Counter

	Approvals, Notifications *prometheus.CounterVec
	PendingApprovals         prometheus.Gauge
	Warm                     *prometheus.GaugeVec

	calls, denials *prometheus.CounterVec
	durations      *prometheus.HistogramVec
}

// A Sandbox is the labels of one sandbox in the gauge that counts them.
type Sandbox struct{ Label, State, Lock string }

// New returns metrics that call sandboxes at each scrape.
func New(sandboxes func() []Sandbox) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), sandboxCollector(sandboxes))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "sandgate_" + name + "_total", Help: help}, labels)
	}
	return &Metrics{
		Registry:  registry,
		calls:     counter("calls", "Calls that have ended.", "sandbox", "door", "tool", "outcome"),
		denials:   counter("denials", "Calls and network requests that a rule denied, or would have but for log_only.", "sandbox", "rule", "verdict"),
		Spawns:    counter("spawn_denials", "Programs that the spawn check denied, or would have but for log_only.", "sandbox", "verdict"),
		Requests:  counter("egress_requests", "Pushes, fetches, API requests and connections to hosts.", "sandbox", "kind", "outcome"),
		Locks:     counter("lock_changes", "Changes of a lock.", "sandbox", "op"),
		Limited:   counter("calls_limited", "Calls that a client's limits turned away.", "client", "limit"),
		Reloads:   counter("reloads", "Reloads of the configuration.", "outcome"),
		Unwritten: counter("record_write_failures", "Lines that could not be written to the record.").WithLabelValues(),
		Skipped:   counter("record_skipped", "Events that came too fast to be given a line each.").WithLabelValues(),
		Running:   with.NewGauge(prometheus.GaugeOpts{Name: "sandgate_calls_running", Help: "Calls and jobs that are under way."}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sandgate_call_duration_seconds", Help: "How long calls took, their commands included.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .1, .25, 1, 2.5, 10, 30, 120, 600},
		}, []string{"door", "tool"}),

		Approvals:        counter("approvals", "Requests for approval, and their answers, uses and expiries.", "sandbox", "op"),
		Notifications:    counter("notifications", "Posts to the receivers in notify.", "outcome"),
		PendingApprovals: with.NewGauge(prometheus.GaugeOpts{Name: "sandgate_approvals_pending", Help: "Requests that wait for an operator's answer."}),
		Warm:             with.NewGaugeVec(prometheus.GaugeOpts{Name: "sandgate_warm_sandboxes", Help: "Unused sandboxes that are ready in a warm pool."}, []string{"template"}),
	}
}

// CountCall counts a call that has ended, from its last line in the record.
func (m *Metrics) CountCall(sandbox string, e audit.Entry, took time.Duration) {
	outcome := cmp.Or(e.Error, OK)
	switch {
	case e.Verdict == audit.Deny:
		outcome = string(fault.Denied)
	case e.TimedOut:
		outcome = "timed_out"
	case e.Error == "" && e.ExitCode != nil && *e.ExitCode != 0:
		outcome = "nonzero_exit"
	}
	m.CountDenial(sandbox, e)
	m.calls.WithLabelValues(sandbox, e.Door, e.Tool, outcome).Inc()
	m.durations.WithLabelValues(e.Door, e.Tool).Observe(took.Seconds())
}

// CountDenial counts e if a rule denied it.
func (m *Metrics) CountDenial(sandbox string, e audit.Entry) {
	if e.Denied() {
		m.denials.WithLabelValues(sandbox, e.Rule, e.Verdict).Inc()
	}
}

type sandboxCollector func() []Sandbox

func (c sandboxCollector) desc() *prometheus.Desc {
	return prometheus.NewDesc("sandgate_sandboxes", "Sandboxes, by their state and their lock.", []string{"sandbox", "state", "lock"}, nil)
}

func (c sandboxCollector) Describe(to chan<- *prometheus.Desc) { to <- c.desc() }

func (c sandboxCollector) Collect(to chan<- prometheus.Metric) {
	counts := map[Sandbox]float64{}
	for _, s := range c() {
		counts[s]++
	}
	for s, count := range counts {
		to <- prometheus.MustNewConstMetric(c.desc(), prometheus.GaugeValue, count, s.Label, s.State, s.Lock)
	}
}
