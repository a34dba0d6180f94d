LINT_VERSION := v2.12.2
LINTER ?= .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
RUNNERS := linux-amd64 linux-arm64 darwin-arm64
BUNDLE := internal/runnerbin/bundle
PACKAGES ?= ./...
BENCH ?= .
VERSION = $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || git log -1 --format=v0.0.0-g%h 2>/dev/null)

.PHONY: build dist dist-files test lint bench

# bin/sandgate, with a compressed runner inside for each platform that a sandbox may have.
build:
	set -e; for platform in $(RUNNERS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
			go build -trimpath -ldflags "-s -w" -o $(BUNDLE)/$$platform ./cmd/sandgate-runner; \
		gzip -9nc $(BUNDLE)/$$platform >$(BUNDLE)/$$platform.gz; \
	done
	CGO_ENABLED=0 go build -trimpath -tags bundled -o bin/sandgate \
		-ldflags "-s -w -X github.com/sandgate/sandgate/internal/cli.release=$(VERSION)" ./cmd/sandgate

# Archives and Debian packages, in dist. It publishes nothing.
dist:
	goreleaser=$$(scripts/tool goreleaser) && VERSION=$(VERSION) "$$goreleaser" release --snapshot --clean

# What .goreleaser.yaml packs beside the gateway.
dist-files: build
	rm -rf bin/runners && mkdir -p bin/completions
	set -e; for platform in $(RUNNERS); do \
		mkdir -p bin/runners/$$platform; cp $(BUNDLE)/$$platform bin/runners/$$platform/sandgate-runner; \
	done
	set -e; for shell in bash zsh fish; do bin/sandgate completion $$shell >bin/completions/sandgate.$$shell; done

test:
	@scripts/install-test-packages
	@scripts/go-test -race -count=1 -timeout 60m $(PACKAGES)

lint: $(LINTER)
	$(LINTER) run --allow-parallel-runners $(PACKAGES)

# The figures in docs/performance.md. Each e2e benchmark takes its own medians.
bench:
	@scripts/install-test-packages
	@scripts/go-test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 45m ./e2e
	@go test -run '^$$' -bench '^BenchmarkScript$$' ./policy

$(LINTER):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
