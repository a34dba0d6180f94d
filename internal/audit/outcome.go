package audit

import "fmt"

// AwaitsResult reports whether e went ahead, so that a Result with its ID is to follow.
func (e Entry) AwaitsResult() bool {
	hasResult := e.Event == Call || e.Event == Push || e.Event == API || e.Event == Credential || e.Event == LFS && e.Op == "upload"
	return hasResult && e.ID != "" && e.Verdict != Deny && e.Error == "" && e.ExitCode == nil
}

// WithResult returns e and its result as one entry, which has the result's time and awaits nothing more.
func (e Entry) WithResult(result Entry) Entry {
	if result.Denied() {
		e.Verdict, e.Rule = result.Verdict, result.Rule
	}
	e.ID, e.Time, e.DurationMS, e.Reason = "", result.Time, result.DurationMS, result.Reason
	e.ExitCode, e.TimedOut, e.Status, e.Error = result.ExitCode, result.TimedOut, result.Status, result.Error
	if result.Op == PushRejected {
		e.Op = PushRejected
	}
	return e
}

// Failed reports whether e was denied, timed out, or ended with an error or an exit code other than 0.
func (e Entry) Failed() bool {
	return e.Verdict == Deny || e.Error != "" || e.TimedOut || e.Status >= 400 || e.ExitCode != nil && *e.ExitCode != 0
}

// Outcome says in a word or two how e ended.
func (e Entry) Outcome() string {
	switch {
	case e.Verdict == Deny:
		return "DENY"
	case e.TimedOut:
		return "timed out"
	case e.Error != "":
		return "failed"
	case e.ExitCode != nil && *e.ExitCode != 0:
		return fmt.Sprint("exit ", *e.ExitCode)
	case e.Status >= 400:
		return fmt.Sprint("HTTP ", e.Status)
	case e.AwaitsResult():
		return "no result"
	}
	return "ok"
}
