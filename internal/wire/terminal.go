package wire

// A WindowSize is a terminal's size in characters.
type WindowSize struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// A Terminal asks for a pseudo-terminal as a command's stdin, stdout and stderr.
// All its output comes as stdout, and the end of its input does not close it.
type Terminal struct {
	// Type is the value of TERM.
	Type string
	Size WindowSize
	// Pagers lets programs start a pager, which can write files and run commands.
	Pagers bool `cbor:",omitempty"`
}
