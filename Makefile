.PHONY: build test race race-faults seeds lint api interop bench dist image ensemble

build:
	go build -o bin/zabra ./cmd/server
	go build -o bin/zabractl ./cmd/zabractl

test:
	go test ./...

# The detector has nothing to watch in tests/, whose servers are other processes, nor in the
# simulator, which runs on one goroutine. The benchmark command and its reports would compile the
# plotting library again; the load generator behind them has tests of its own.
raced = $(shell go list ./... | grep -Ev '/(tests(/.*)?|internal/rig/sim|benchmarks|benchmarks/internal/report)$$')

# -short leaves the tests of size and the exhaustive ones to "make test". Only the detector needs
# cgo, so the programs that tests build keep the caller's setting and its compiled packages.
race:
	CGO_ENABLED=1 go test -race -short -exec "env CGO_ENABLED=$$(go env CGO_ENABLED)" $(raced)

# Faults on real processes, with the detector in the servers. The tests find its reports in their logs.
raced_faults = LinearizableUnderFaults/3_voters|LosingTheLeader|LostMemberRepairsItself/wiped|LaggingFollower|NewLeaderFinishesEnding

race-faults:
	CGO_ENABLED=1 go build -race -o bin/zabra-race ./cmd/server
	ZABRA_SERVER=$(CURDIR)/bin/zabra-race go test -count 1 -run '$(raced_faults)' ./tests

# Simulator seeds that follow from the commit's hash. A failure prints its seed.
seeds:
	go test ./internal/rig/sim -run Random -seed $$((0x$$(git rev-parse --short=12 HEAD))) -seeds 500

# The linter's cache is keyed by content but holds absolute paths. Shared between checkouts, it would
# look for nolint comments in another one, which may be gone.
lint:
	go vet -tags interop ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache$(CURDIR)" golangci-lint run

# Fails if an exported name of the last release has changed or gone.
api:
	.ci/check-api

# Needs the Debian packages in .ci/packages, and fails without them. Only root can freeze a volume, or run the image.
interop:
	go test -tags interop -run '^TestInterop' -timeout 20m ./...

# Compares Zabra with ZooKeeper, and rewrites BENCHMARKS.md. ONLY names some scenarios, and writes nothing.
bench:
	go run ./benchmarks compare $(ONLY)

# Archives and Debian packages, in dist/. TARGETS names some, as in linux/amd64.
dist:
	deploy/dist.sh $(TARGETS)

# The image that replaces ZooKeeper's official one and Bitnami's. IMAGE names it, and BUILDER may be docker.
image:
	deploy/image/build.sh $(IMAGE)

# Three voters and an observer on loopback, with their data in ensemble/.
ensemble: build
	@deploy/ensemble.sh bin/zabra ensemble
