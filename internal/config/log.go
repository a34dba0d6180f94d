package config

import "log/slog"

// Log says what serve writes to stderr, and how.
type Log struct {
	// Format is `text` or `json`.
	Format string `mapstructure:"format"`
	// Level is `debug`, `info`, `warn` or `error`.
	Level string `mapstructure:"level"`
}

// LogJSON is the value of Log.Format that makes each line a JSON object.
const LogJSON = "json"

func (l *Log) normalize(at keyPath) {
	at.key("format").oneOf(&l.Format, "text", "text", LogJSON)
	at.key("level").oneOf(&l.Level, "info", "debug", "info", "warn", "error")
}

// SlogLevel returns the lowest level that is written.
func (l Log) SlogLevel() (level slog.Level) {
	_ = level.UnmarshalText([]byte(l.Level)) // Load has checked it.
	return level
}
