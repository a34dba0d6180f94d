package config

import "cmp"

// Limits bounds what one call may ask for.
type Limits struct {
	// MaxBodyBytes bounds the JSON of a tool call. The default is 64 MiB.
	MaxBodyBytes int64 `mapstructure:"max_body_bytes"`
	// MaxOutputChars bounds each stream in a tool result. The default is 30,000.
	MaxOutputChars int `mapstructure:"max_output_chars"`
}

func (l *Limits) settle(at place) {
	settlePositive(at.key("max_body_bytes"), &l.MaxBodyBytes, 64<<20)
	settlePositive(at.key("max_output_chars"), &l.MaxOutputChars, 30_000)
}

// settlePositive refuses a written 0, which its author may take to mean no limit.
func settlePositive[N ~int | ~int64](at place, value *N, fallback N) {
	if at.isSet() && *value <= 0 {
		at.fail("must be above 0; leave it out for the default, %v", fallback)
	}
	*value = cmp.Or(*value, fallback)
}
