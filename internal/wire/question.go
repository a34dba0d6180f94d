package wire

// MaxQuestion is the most that a Question's Size may be.
const MaxQuestion = 12 << 10

// A Question is a program that does not start until the gateway sends an [Answer].
type Question struct {
	ID uint64
	// Rules are those of policy.ask that forbid the program. With none, the question only tells
	// the gateway that this command is about to send a push, so that the gate knows whose that is.
	Rules []string
	Argv  []string
	Cwd   string
	// Git has the arguments of the git commands that the program is a step of, nearest first.
	Git [][]string
	// Discard, if it is set, asks only for a checkpoint.
	Discard *Discard `cbor:",omitempty"`
}

// A Discard is a program that would throw away work.
type Discard struct {
	Command string
	// Parent is the process that starts it, by which the removals of one loop are known. It is 0 for git.
	Parent int
}

// Size counts the bytes of q's text, and a few for each word.
func (q *Question) Size() (size int) {
	for _, words := range append([][]string{q.Rules, q.Argv, {q.Cwd}}, q.Git...) {
		for _, word := range words {
			size += len(word) + 3
		}
	}
	return size
}

// An Answer lets the program of a Question start, unless it has a Refusal, which is for the command's stderr.
type Answer struct {
	ID      uint64
	Refusal string `cbor:",omitempty"`
}
