package config

import "time"

// Audit says how the record is rotated, and how much of it is kept.
type Audit struct {
	// MaxFileBytes is the size past which a new file is begun. The default is 64 MiB.
	MaxFileBytes int64 `mapstructure:"max_file_bytes"`
	// MaxFiles is how many rotated files are kept however old they are. The default is 16.
	MaxFiles int `mapstructure:"max_files"`
	// KeepFor is how long a rotated file is kept however many there are. The default is 7 days.
	KeepFor time.Duration `mapstructure:"keep_for"`
}

func (a *Audit) normalize(at keyPath) {
	positiveOrDefault(at.key("max_file_bytes"), &a.MaxFileBytes, 64<<20)
	positiveOrDefault(at.key("max_files"), &a.MaxFiles, 16)
	positiveOrDefault(at.key("keep_for"), &a.KeepFor, 7*24*time.Hour)
}
