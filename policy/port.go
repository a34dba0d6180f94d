package policy

import (
	"strconv"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// Port judges a client's connection to a port on the sandbox's loopback.
func (s *Set) Port(sc Scope, port int) Verdict {
	return verdict(s.rules.Decide(sc.facts(), fact.ToolCall{}, fact.PortConnect{Port: port}), "connect to port "+strconv.Itoa(port))
}
