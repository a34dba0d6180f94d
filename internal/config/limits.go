package config

import (
	"cmp"
	"time"
)

// Limits bounds what a call or a client may ask for.
type Limits struct {
	// MaxBodyBytes bounds the JSON of a tool call. The default is 64 MiB.
	MaxBodyBytes int64 `mapstructure:"max_body_bytes"`
	// MaxOutputChars bounds each stream in a tool result. The default is 30,000.
	MaxOutputChars int `mapstructure:"max_output_chars"`
	// JobTimeout is for a job that gives no timeout. The default is an hour.
	JobTimeout time.Duration `mapstructure:"job_timeout"`
	// JobBufferBytes bounds what is unread of each stream of a job. The default is 1 MiB.
	JobBufferBytes int `mapstructure:"job_buffer_bytes"`
	// MaxJobs bounds one client's running jobs in one sandbox. The default is 16.
	MaxJobs int `mapstructure:"max_jobs"`
	// DetachGrace is how long jobs run on with no gateway attached. The default is 10 minutes, and 0 ends them at once.
	DetachGrace time.Duration `mapstructure:"detach_grace"`
	// KeepJobsOnStop leaves jobs running when the gateway stops in order.
	KeepJobsOnStop bool `mapstructure:"keep_jobs_on_stop"`
	// SessionIdle is how long a shell session lasts with no call. The default is 8 hours.
	SessionIdle time.Duration `mapstructure:"session_idle"`
	// MaxSessions bounds one client's shell sessions in one sandbox. The default is 64.
	MaxSessions int `mapstructure:"max_sessions"`
	// MaxSandboxesPerClient bounds the sandboxes that one client creates. Operators have no bound. The default is 32.
	MaxSandboxesPerClient int `mapstructure:"max_sandboxes_per_client"`
	// MaxConcurrentCalls bounds one client's calls under way, at all doors together. The default is 1,024.
	MaxConcurrentCalls int `mapstructure:"max_concurrent_calls"`
	// MaxCallsPerSecond bounds one client's rate, and is also its burst. The default is 20,000.
	MaxCallsPerSecond int `mapstructure:"max_calls_per_second"`
	// DrainTime is how long calls may go on once the gateway is told to stop. The default is 30 seconds.
	DrainTime time.Duration `mapstructure:"drain_time"`
	// ApprovalWait is how long a call is held for an operator's answer. The default is 45 seconds.
	ApprovalWait time.Duration `mapstructure:"approval_wait"`
	// ApprovalTTL is how long a request, and then its approval, stays good. The default is an hour.
	ApprovalTTL time.Duration `mapstructure:"approval_ttl"`
}

func (l *Limits) normalize(at keyPath) {
	positiveOrDefault(at.key("max_body_bytes"), &l.MaxBodyBytes, 64<<20)
	positiveOrDefault(at.key("max_output_chars"), &l.MaxOutputChars, 30_000)
	positiveOrDefault(at.key("job_timeout"), &l.JobTimeout, time.Hour)
	positiveOrDefault(at.key("job_buffer_bytes"), &l.JobBufferBytes, 1<<20)
	positiveOrDefault(at.key("max_jobs"), &l.MaxJobs, 16)
	if grace := at.key("detach_grace"); l.DetachGrace < 0 {
		grace.errorf("must not be below 0, which ends jobs with their link")
	} else if !grace.isSet() {
		l.DetachGrace = cmp.Or(l.DetachGrace, 10*time.Minute)
	}
	positiveOrDefault(at.key("session_idle"), &l.SessionIdle, 8*time.Hour)
	positiveOrDefault(at.key("max_sessions"), &l.MaxSessions, 64)
	positiveOrDefault(at.key("max_sandboxes_per_client"), &l.MaxSandboxesPerClient, 32)
	positiveOrDefault(at.key("max_concurrent_calls"), &l.MaxConcurrentCalls, 1024)
	positiveOrDefault(at.key("max_calls_per_second"), &l.MaxCallsPerSecond, 20_000)
	positiveOrDefault(at.key("drain_time"), &l.DrainTime, 30*time.Second)
	positiveOrDefault(at.key("approval_wait"), &l.ApprovalWait, 45*time.Second)
	positiveOrDefault(at.key("approval_ttl"), &l.ApprovalTTL, time.Hour)
}

// positiveOrDefault sets a value that was left out to fallback. It refuses a
// written 0, which its author may have meant as no limit.
func positiveOrDefault[N ~int | ~int64](at keyPath, value *N, fallback N) {
	if at.isSet() && *value <= 0 {
		at.errorf("must be above 0; leave it out for the default, %v", fallback)
	}
	*value = cmp.Or(*value, fallback)
}
