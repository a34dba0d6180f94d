package main

import "strings"

// A table has cells of Markdown, in which a pipe or a line break needs no escape.
type table struct {
	header []string
	rows   [][]string
}

func (t table) markdown() string {
	escape := strings.NewReplacer("|", `\|`, "\n", " ")
	var out strings.Builder
	writeRow := func(cells []string) {
		for _, cell := range cells {
			out.WriteString("|" + escape.Replace(cell))
		}
		out.WriteString("|\n")
	}
	writeRow(t.header)
	out.WriteString(strings.Repeat("|---", len(t.header)) + "|\n")
	for _, row := range t.rows {
		writeRow(row)
	}
	return out.String()
}

// code sets each name as code, with commas between them.
func code(names ...string) string {
	return "`" + strings.Join(names, "`, `") + "`"
}

// capitalize is for text that starts with an ASCII character.
func capitalize(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}
