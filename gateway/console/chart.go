package console

import "github.com/sandgate/sandgate/gateway"

// chartHeight is that of a chart's viewBox, in which each period is barStep wide.
const chartHeight, barStep = 40, 10

// A chart draws a sandbox's calls, with the denials in front of them.
type chart struct {
	Calls, Denials int
	Width, Height  int
	Bars           []bar
}

type bar struct {
	Class        string
	X, Y, Height int
}

func newChart(periods []gateway.Period) chart {
	c, peak := chart{Width: len(periods) * barStep, Height: chartHeight}, 1
	for _, p := range periods {
		c.Calls, c.Denials, peak = c.Calls+p.Calls, c.Denials+p.Denials, max(peak, p.Calls, p.Denials)
	}
	add := func(class string, i, n int) {
		const least = 3 // One denial among thousands of calls must still show.
		if height := max(least, n*chartHeight/peak); n > 0 {
			c.Bars = append(c.Bars, bar{class, i*barStep + 1, chartHeight - height, height})
		}
	}
	for i, p := range periods {
		add("calls", i, p.Calls)
		add("denials", i, p.Denials)
	}
	return c
}
