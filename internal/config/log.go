package config

import "log/slog"

// Log says what serve writes to stderr, and how.
type Log struct {
	Format string `mapstructure:"format"`
	Level  string `mapstructure:"level"`
}

// LogJSON is the value of Log.Format that makes each line a JSON object.
const LogJSON = "json"

func (l *Log) settle(at place) {
	at.key("format").choose(&l.Format, "text", "text", LogJSON)
	at.key("level").choose(&l.Level, "info", "debug", "info", "warn", "error")
}

// Least returns the lowest level that is written.
func (l Log) Least() (level slog.Level) {
	_ = level.UnmarshalText([]byte(l.Level)) // settle has checked it.
	return level
}
