// Package e2e tests the built sandgate binary against a real Docker engine, a
// real SSH server and real clients. It holds tests only.
//
// Most tests are one function that runs on every kind of sandbox:
//
//	func TestEcho(t *testing.T) {
//		everywhere(t, func(t *testing.T, s *sandbox) {
//			equal(t, "output", s.sh(t, "echo hi"), "hi\n")
//		})
//	}
//
// Each run gets a new sandbox and a new gateway, so it may break either. Look at
// a sandbox only through the gateway, since no two kinds share a view of the
// machine. The harness is in the files named harness_*:
//
//	sandbox  the kinds of sandbox; everywhere, withGit and start
//	gateway  serve, for any other configuration, and the command line
//	http     calls to the HTTP door
//	mcp      a real MCP client
//	ways     both doors to a sandbox, and the way round them
//	strands  the real Strands SDK, in Node.js
//	race     a runner with the race detector, for onDocker under -race
//	sleeper  a command whose processes can be seen without a gateway
//	check    assertions and waiting
//	main     the binary and the engine, which all tests share
//
// To run one test on one kind: go test ./e2e -count=1 -run 'TestEcho/local'.
package e2e
