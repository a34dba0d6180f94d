package editor

import "github.com/sandgate/sandgate/internal/fault"

const (
	commandView    = "view"
	commandCreate  = "create"
	commandReplace = "str_replace"
	commandInsert  = "insert"

	defaultMaxChars = 30_000
	// maxEditBytes bounds a file that is edited, since an edit holds it in memory.
	maxEditBytes = 32 << 20
)

// A Request is one call of the editor tool. A nil field is an absent one, and
// fields that the command does not use are ignored.
type Request struct {
	// Command is view, create, str_replace or insert.
	Command string
	Path    string

	FileText, OldStr, NewStr *string
	// InsertLine is the line after which to insert. 0 is the top.
	InsertLine *int
	// ViewRange is empty, or the first and last line. A last line of -1 is the file's last.
	ViewRange []int
	// MaxChars bounds the characters of the answer. Zero is 30,000.
	MaxChars int
}

// Check reports the first field that is missing or wrong. It reads no file.
func (r Request) Check() error {
	var err error
	switch r.Command {
	case commandView:
		err = r.checkView()
	case commandCreate:
		err = r.checkCreate()
	case commandReplace:
		err = r.checkReplace()
	case commandInsert:
		err = r.checkInsert()
	case "":
		return badInput("command is required: use view, create, str_replace or insert")
	default:
		return badInput("command %q is unknown: use view, create, str_replace or insert", clip(r.Command, 40))
	}
	if pathErr := checkPath(r.Path); pathErr != nil {
		return pathErr
	}
	if r.MaxChars < 0 {
		return badInput("the output limit is %d: it cannot be negative", r.MaxChars)
	}
	return err
}

func (r Request) checkView() error {
	switch v := r.ViewRange; {
	case len(v) == 0:
		return nil
	case len(v) != 2:
		return badInput("view_range needs two numbers, the first and the last line, but has %d", len(v))
	case v[0] < 1:
		return badInput("view_range starts at %d, but lines count from 1", v[0])
	case v[1] != -1 && v[1] < v[0]:
		return badInput("view_range ends at %d, before its start at %d: use -1 for the last line", v[1], v[0])
	}
	return nil
}

func (r Request) checkCreate() error {
	if r.FileText == nil {
		return badInput(`file_text is required for create: use "" for an empty file`)
	}
	if len(*r.FileText) > maxEditBytes {
		return fault.New(fault.TooLarge, "file_text has %d bytes, over the editor's limit of 32 MiB: write the file with a command or upload it", len(*r.FileText))
	}
	return nil
}

func (r Request) checkReplace() error {
	if r.OldStr == nil {
		return badInput("old_str is required for str_replace")
	}
	if *r.OldStr == "" {
		return badInput("old_str is empty: give the text to replace, or use insert")
	}
	return nil
}

func (r Request) checkInsert() error {
	switch {
	case r.InsertLine == nil:
		return badInput("insert_line is required for insert: give the line after which the text goes, or 0 for the top")
	case *r.InsertLine < 0:
		return badInput("insert_line is %d: give the line after which the text goes, or 0 for the top", *r.InsertLine)
	case r.NewStr == nil:
		return badInput("new_str is required for insert")
	}
	return nil
}
