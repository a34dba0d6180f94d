package tools

import "cmp"

// summaries describe the tools in words that hold for any sandbox.
var summaries = map[string]string{
	toolBash: `Runs a shell script in the sandbox. Each call is a fresh shell that starts in the workspace: files last, but cd and variables do not, unless calls name the same session.
There is no terminal, editor or pager. For a server or long work, set background: you get a job. A policy may deny a command, and then says why.`,
	toolEditor: `Views, creates and edits text files in the sandbox. Paths are absolute.
view shows a file with numbered lines, or a directory. create makes a new file. str_replace replaces the one match of old_str. insert adds new_str after a line.`,
	toolCode:      "Runs source code with an interpreter that is installed in the sandbox, such as python3, node or bash. Print what you want to see.",
	toolJobOutput: "Reads what a job has written since the last read, and tells whether it still runs or how it ended.",
	toolJobStop:   "Ends a job and every process that it started.",
	toolJobList:   "Lists your running and recently ended jobs, each with its id, command and state.",
}

// General describes the tools for when no sandbox is known.
func General() (list []Tool) {
	for _, d := range definitions() {
		list = append(list, d.tool(cmp.Or(summaries[d.name], d.title)))
	}
	return list
}
