# "make help" lists the targets. The rules for other topics are in infra/tools/make/.

TOOLS ?= $(CURDIR)/.tools
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint

# Most of a first run is compiling, so the targets below share one set of compiled
# packages. Only the race detector needs another, with cgo.
export CGO_ENABLED := 0
# Debug information costs a fifth of the compiler's time, and inlining half of go-redis's.
# The other clients here are as large, and wait on the network too.
NOT_INLINED := github.com/redis/go-redis/... github.com/chromedp/... github.com/jackc/pgx/... github.com/aws/... \
	google.golang.org/protobuf/... github.com/prometheus/...
# SQLite's engine and the inner loops of the password hashes work on memory of their own,
# and are many times slower under the race detector. It watches all code that calls them.
NOT_INSTRUMENTED := modernc.org/sqlite/lib modernc.org/libc modernc.org/memory \
	golang.org/x/crypto/argon2 golang.org/x/crypto/blowfish github.com/go-crypt/x/argon2 github.com/go-crypt/x/blowfish
QUICK_BUILD := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false \
	$(foreach p,$(NOT_INLINED),'-gcflags=$p=-dwarf=false -l') $(foreach p,$(NOT_INSTRUMENTED),'-gcflags=$p=-dwarf=false -race=false')
build demo test test-all test-servers lint simulate fuzz: export GOFLAGS := $(QUICK_BUILD)
build demo test test-all test-servers lint simulate fuzz: export GOGC := 400

# Many tests wait on servers and timers, so more run at once than a small machine has
# processors. The compiler and the linker give way to them. `make lint` runs vet.
TEST_FLAGS ?= -p 4 -timeout 30m -vet=off -toolexec=nice
PACKAGES ?= ./...

.DEFAULT_GOAL := help
.PHONY: help build run demo test test-all test-servers lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/lockstep
	go build -o bin/ ./infra/cmd/lockstep

run: build ## Serve on 127.0.0.1:8080, with the data in .lockstep/
	@bin/lockstep serve

demo: build ## Run and check the main job on a terminal and two servers
	@go run ./infra/demo bin/lockstep

test: ## Run the tests that need only Go, and name the others
	go run ./infra/tools/testreport $(TEST_FLAGS) $(PACKAGES)

test-all: test-servers ## Install the test servers and run every test, with the race detector
	CGO_ENABLED=1 LOCKSTEP_TEST_ALL=1 go run ./infra/tools/testreport -race $(TEST_FLAGS) $(PACKAGES)

# Installs mostly wait on the network, so they overlap. apt allows only one at a time.
test-servers:
	@grep -L apt_ infra/test/testenv/install/*.sh | TOOLS="$(TOOLS)" xargs -t -n 1 -P 4 bash & others=$$!; \
		grep -l apt_ infra/test/testenv/install/*.sh | TOOLS="$(TOOLS)" xargs -t -n 1 bash; status=$$?; \
		wait $$others && exit $$status

lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(GOLANGCI_LINT) run $(PACKAGES)

# Building the linter takes minutes, so conda-forge's build is tried first.
$(GOLANGCI_LINT):
	command -v micromamba >/dev/null && \
		micromamba create --quiet --yes --prefix "$(@D:/bin=)" --override-channels --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION) || \
		GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

include $(wildcard infra/tools/make/*.mk)
