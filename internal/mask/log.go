package mask

import (
	"context"
	"fmt"
	"log/slog"
)

// Logger returns a logger that hides the secrets of m from log.
func (m Masker) Logger(log *slog.Logger) *slog.Logger { return slog.New(handler{log.Handler(), m}) }

type handler struct {
	slog.Handler
	masker Masker
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	masked := slog.NewRecord(r.Time, r.Level, h.masker.Text(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		masked.AddAttrs(h.attr(a))
		return true
	})
	return h.Handler.Handle(ctx, masked)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	masked := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		masked[i] = h.attr(a)
	}
	return handler{h.Handler.WithAttrs(masked), h.masker}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.masker}
}

// attr masks one attribute. A value with no secret in it keeps its type.
func (h handler) attr(a slog.Attr) slog.Attr {
	text := fmt.Sprint(a.Value.Resolve().Any())
	if masked := h.masker.Text(text); masked != text {
		return slog.String(a.Key, masked)
	}
	return a
}
