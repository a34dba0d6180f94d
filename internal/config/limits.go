package config

import (
	"cmp"
	"time"
)

// Limits bounds what a call or a client may ask for.
type Limits struct {
	// MaxBodyBytes is the largest tool call or command.
	MaxBodyBytes int64 `mapstructure:"max_body_bytes"`
	// MaxOutputChars is how much of each stream a tool result keeps.
	MaxOutputChars int `mapstructure:"max_output_chars"`
	// JobTimeout is the default timeout of a background job.
	JobTimeout time.Duration `mapstructure:"job_timeout"`
	// JobBufferBytes is how much unread output a job keeps of each stream.
	JobBufferBytes int `mapstructure:"job_buffer_bytes"`
	// MaxJobs bounds a client's running jobs in one sandbox.
	MaxJobs int `mapstructure:"max_jobs"`
	// DetachGrace is how long jobs run on without a gateway. `0` ends them at once.
	DetachGrace time.Duration `mapstructure:"detach_grace"`
	// KeepJobsOnStop leaves jobs running when the gateway is stopped.
	KeepJobsOnStop bool `mapstructure:"keep_jobs_on_stop"`
	// SessionIdle is how long an unused shell session lasts.
	SessionIdle time.Duration `mapstructure:"session_idle"`
	// MaxSessions bounds a client's shell sessions in one sandbox.
	MaxSessions int `mapstructure:"max_sessions"`
	// MaxSandboxesPerClient bounds the sandboxes that a client creates. Operators are exempt.
	MaxSandboxesPerClient int `mapstructure:"max_sandboxes_per_client"`
	// MaxConcurrentCalls bounds a client's calls under way.
	//
	// All doors count together.
	MaxConcurrentCalls int `mapstructure:"max_concurrent_calls"`
	// MaxCallsPerSecond bounds a client's rate of calls.
	//
	// It is also the burst.
	MaxCallsPerSecond int `mapstructure:"max_calls_per_second"`
	// DrainTime is how long calls may continue when the gateway stops.
	DrainTime time.Duration `mapstructure:"drain_time"`
	// ApprovalWait is how long a call waits for an operator's answer.
	ApprovalWait time.Duration `mapstructure:"approval_wait"`
	// ApprovalTTL is how long a request for approval, and then its answer, stays valid.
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
