package shell

import (
	"errors"
	"fmt"
)

// ErrLimit is wrapped by the error for a script that is past a limit.
var ErrLimit = errors.New("too large to judge")

// Work is measured in bytes handled. The budget grows with the script's size,
// so the time to check a script is linear.
const (
	maxText  = 16 << 20 // a script, or one word once expanded
	maxDepth = 100      // statements, functions, wrappers and shells inside each other

	baseWork    = 8 << 20
	workPerByte = 160
	maxWork     = 256 << 20
	commandWork = 256
	entryWork   = 16 // a word, or a variable that is copied

	// Past these limits the words or the loop's variable become unknown, without an error.
	maxBraceWords = 1024
	maxBraces     = 64 // in one word
	maxLoopPasses = 256
	maxMadeDirs   = 16 // later ones are not remembered

	maxStatements = 100_000 // at the top level of one script
	maxOperators  = 10_000  // in one arithmetic or [[ ]] expression
	maxRepairs    = 256     // errors in a script that bash finds only as it runs
)

// charge subtracts work from the budget, and reports whether reading can continue.
func (r *reader) charge(work int) bool {
	if r.budget -= work; r.budget < 0 && r.err == nil {
		r.err = fmt.Errorf("%w: it expands to too many commands or words", ErrLimit)
	}
	return r.err == nil
}

func (r *reader) checkSize(size int) bool {
	if size > maxText {
		r.fail(fmt.Errorf("%w: it has a text of more than %d MiB", ErrLimit, maxText>>20))
	}
	return r.err == nil
}

// enter goes one level deeper. If it returns true, the caller must call leave.
func (r *reader) enter() bool {
	if r.depth >= maxDepth {
		r.tooDeep()
	}
	if !r.charge(entryWork) || !r.checkCaller() {
		return false
	}
	r.depth++
	return true
}

func (r *reader) tooDeep() {
	r.fail(fmt.Errorf("%w: it nests more than %d levels deep", ErrLimit, maxDepth))
}

func (r *reader) leave() { r.depth-- }
