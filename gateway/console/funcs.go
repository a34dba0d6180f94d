package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sandgate/sandgate/internal/escape"
)

// templateFuncs returns what templates may call. The gateway has masked an agent's
// text already. A template passes it to line or lines, so that all of it can be seen.
func templateFuncs() template.FuncMap {
	version := staticVersion()
	return template.FuncMap{
		"static":  func(file string) string { return "/ui/static/" + file + "?v=" + version },
		"line":    func(text string) template.HTML { return visible(text, "") },
		"lines":   func(text string) template.HTML { return visible(text, "\n\t") },
		"plain":   escape.Text, // For an attribute or the title, which cannot hold markup.
		"clip":    clip,
		"commit":  func(id string) string { return id[:min(len(id), 10)] },
		"segment": url.PathEscape,
		"count":   count,
		"ago":     func(t time.Time) template.HTML { return timeElement(t, "ago", span(time.Since(t))+" ago") },
		"left":    func(t time.Time) template.HTML { return timeElement(t, "left", span(time.Until(t))+" left") },
		"clock":   func(t time.Time) template.HTML { return timeElement(t, "clock", t.UTC().Format("Jan 2 15:04:05 UTC")) },
		"span":    span,
		"icon":    icon,
	}
}

// visible returns text as HTML. Each character that is not in keep, and that would be unseen or
// would reorder its neighbours, becomes an escape, marked so that typed text cannot pass for one.
func visible(text, keep string) template.HTML {
	var b strings.Builder
	hidden := func(r rune) bool {
		return !strings.ContainsRune(keep, r) && (!unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector))
	}
	for text != "" {
		shown := prefix(text, func(r rune) bool { return !hidden(r) })
		escaped := prefix(text[len(shown):], hidden)
		text = text[len(shown)+len(escaped):]
		b.WriteString(template.HTMLEscapeString(strings.ToValidUTF8(shown, "\uFFFD")))
		if escaped != "" {
			b.WriteString(`<span class="escape">` + strings.Trim(fmt.Sprintf("%+q", escaped), `"`) + "</span>")
		}
	}
	return template.HTML(b.String()) //nolint:gosec // Every part was escaped above.
}

// prefix returns the longest start of text whose characters all match.
func prefix(text string, match func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, match))]
}

// clip shortens text to limit characters, and marks the cut.
func clip(limit int, text string) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return fmt.Sprintf("%.*s…", limit, text)
}

// count writes n and a noun whose plural ends in s.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// span writes a duration in its largest units. The script has a copy, with which it keeps times current.
func span(d time.Duration) string {
	switch s := int(max(d, 0).Seconds()); {
	case s < 60:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min", s/60)
	case s < 86400:
		return fmt.Sprintf("%d h %d min", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%d d", s/86400)
	}
}

func timeElement(t time.Time, kind, text string) template.HTML {
	return template.HTML(`<time datetime="` + t.UTC().Format("2006-01-02T15:04:05.000Z") + `" data-show="` + kind + `">` + text + "</time>") //nolint:gosec // No part is an agent's.
}

// icon draws one of the symbols in templates/parts/icons.html.
func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#icon-` + template.HTMLEscapeString(name) + `"/></svg>`) //nolint:gosec // The name is escaped.
}
