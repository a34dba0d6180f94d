package gateway

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

const outcomeOK = "ok"

// metrics are one gateway's. No label holds a word that a client or a sandbox chose.
type metrics struct {
	registry                                                  *prometheus.Registry
	calls, denials, spawns, requests, locks, reloads, limited *prometheus.CounterVec
	durations                                                 *prometheus.HistogramVec
	running                                                   prometheus.Gauge
	unwritten, skipped                                        prometheus.Counter
}

func newMetrics(g *Gateway) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), census{
		gateway: g,
		desc:    prometheus.NewDesc("sandgate_sandboxes", "Sandboxes, by their state and their lock.", []string{"sandbox", "state", "lock"}, nil),
	})
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "sandgate_" + name + "_total", Help: help}, labels)
	}
	return &metrics{
		registry:  registry,
		calls:     counter("calls", "Calls that have ended.", "sandbox", "door", "tool", "outcome"),
		denials:   counter("denials", "Calls and network requests that a rule denied, or would have but for log_only.", "sandbox", "rule", "verdict"),
		spawns:    counter("spawn_denials", "Programs that the spawn check denied, or would have but for log_only.", "sandbox", "verdict"),
		requests:  counter("egress_requests", "Pushes, fetches, API requests and connections to hosts.", "sandbox", "kind", "outcome"),
		locks:     counter("lock_changes", "Changes of a lock.", "sandbox", "op"),
		limited:   counter("calls_limited", "Calls that a client's limits turned away.", "client", "limit"),
		reloads:   counter("reloads", "Reloads of the configuration.", "outcome"),
		unwritten: counter("record_write_failures", "Lines that could not be written to the record.").WithLabelValues(),
		skipped:   counter("record_skipped", "Events that came from a sandbox too fast to be given a line each.").WithLabelValues(),
		running:   with.NewGauge(prometheus.GaugeOpts{Name: "sandgate_calls_running", Help: "Calls and jobs that are under way."}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sandgate_call_duration_seconds", Help: "How long calls took, their commands included.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .1, .25, 1, 2.5, 10, 30, 120, 600},
		}, []string{"door", "tool"}),
	}
}

// Metrics returns the gateway's metrics, if the caller is an operator.
func (c *Caller) Metrics() (prometheus.Gatherer, error) {
	if !c.client.Operator {
		return nil, fault.New(fault.Forbidden, "only an operator can read the metrics, since they name every sandbox, and client %s is not one", c.Name())
	}
	return c.gateway.metrics.registry, nil
}

// label stands for the sandbox in metrics. Those added at run time come and go without end, so they share one.
func (s *sandbox) label() string {
	switch {
	case s.origin.saved.Template != "":
		return "template:" + s.origin.saved.Template
	case s.origin.added:
		return "registered:"
	}
	return s.settings.Name
}

func (m *metrics) called(s *sandbox, e audit.Entry, took time.Duration) {
	outcome := cmp.Or(e.Error, outcomeOK)
	switch {
	case e.Verdict == audit.Deny:
		outcome = string(fault.Denied)
	case e.TimedOut:
		outcome = "timed_out"
	case e.Error == "" && e.ExitCode != nil && *e.ExitCode != 0:
		outcome = "nonzero_exit"
	}
	m.judged(s, e)
	m.calls.WithLabelValues(s.label(), e.Door, e.Tool, outcome).Inc()
	m.durations.WithLabelValues(e.Door, e.Tool).Observe(took.Seconds())
}

func (m *metrics) judged(s *sandbox, e audit.Entry) {
	if e.Denied() {
		m.denials.WithLabelValues(s.label(), e.Rule, e.Verdict).Inc()
	}
}

func (m *metrics) lockChanged(s *sandbox, e audit.Entry) {
	if e.Error == "" {
		m.locks.WithLabelValues(s.label(), e.Op).Inc()
	}
}

// A census counts the sandboxes when it is asked.
type census struct {
	gateway *Gateway
	desc    *prometheus.Desc
}

func (c census) Describe(to chan<- *prometheus.Desc) { to <- c.desc }

func (c census) Collect(to chan<- prometheus.Metric) {
	counts := map[[3]string]float64{}
	for _, s := range c.gateway.all() {
		status := s.status()
		counts[[3]string{s.label(), status.State, status.Lock.State}]++
	}
	for labels, count := range counts {
		to <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, count, labels[:]...)
	}
}
