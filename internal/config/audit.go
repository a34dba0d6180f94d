package config

import "time"

// Audit says how the record is rotated, and how much of it is kept.
type Audit struct {
	// MaxFileBytes is the size at which the [record](record.md) begins a new file.
	MaxFileBytes int64 `mapstructure:"max_file_bytes"`
	// MaxFiles is how many rotated files are kept, however old.
	MaxFiles int `mapstructure:"max_files"`
	// KeepFor is how long rotated files are kept, however many.
	KeepFor time.Duration `mapstructure:"keep_for"`
}

func (a *Audit) normalize(at keyPath) {
	positiveOrDefault(at.key("max_file_bytes"), &a.MaxFileBytes, 64<<20)
	positiveOrDefault(at.key("max_files"), &a.MaxFiles, 16)
	positiveOrDefault(at.key("keep_for"), &a.KeepFor, 7*24*time.Hour)
}
