package audit

// The reasons for the checkpoints that nobody asks for. BeforeDiscard is followed by the command.
const (
	FirstCall     = "the first call"
	RunStart      = "the start of a run"
	BeforeDiscard = "before "
)
