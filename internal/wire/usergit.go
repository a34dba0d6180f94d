package wire

// UserGit is the part of the user's git configuration that an isolated local sandbox gets.
type UserGit struct {
	// Settings are in the order in which git is to read them.
	Settings []GitConfigEntry
	// Warnings say what should have come in and could not.
	Warnings []string
}

// A GitConfigEntry is one setting of git's. At most one of Value, File and Included is set.
type GitConfigEntry struct {
	// Key is section.name or section.subsection.name.
	Key   string
	Value string
	// File is the content of the file that the setting names, such as core.excludesFile.
	File []byte
	// Included is what the file of an includeIf sets.
	Included []GitConfigEntry
}
