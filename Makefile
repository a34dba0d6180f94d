LINT_VERSION := v2.12.2
LINTER ?= .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
RUNNERS := linux-amd64 linux-arm64 darwin-arm64
BUNDLE := internal/runnerbin/bundle
PACKAGES ?= ./...

.PHONY: build test lint bench

# bin/sandgate, with a runner inside for each platform that a sandbox may have.
build:
	set -e; for platform in $(RUNNERS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
			go build -trimpath -ldflags "-s -w" -o $(BUNDLE)/$$platform ./cmd/sandgate-runner; \
	done
	CGO_ENABLED=0 go build -tags bundled -o bin/sandgate ./cmd/sandgate

test:
	@scripts/install-test-packages
	@scripts/go-test -race -count=1 -timeout 20m $(PACKAGES)

lint: $(LINTER)
	$(LINTER) run --allow-parallel-runners $(PACKAGES)

bench:
	@scripts/install-test-packages
	@scripts/go-test -run '^$$' -bench . -timeout 30m ./e2e

$(LINTER):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
