package policy

import "github.com/sandgate/sandgate/policy/internal/program"

func programs([]Wrapper) (*program.Table, error) { return new(program.Table), nil }
