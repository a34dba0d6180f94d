// Package configs holds the built-in policies, beside the sample configurations.
package configs

import "embed"

// Policies holds the Cedar files, under policies/, that the built-in policies
// are made of. Use policy.Builtin to get one policy by name.
//
//go:embed policies/*.cedar
var Policies embed.FS
