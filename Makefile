# "make help" lists the targets. The rules for other topics are in infra/tools/make/.

TOOLS ?= $(CURDIR)/.tools
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

# The race detector needs cgo, which Go turns off where it finds no C compiler.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Many packages start servers, so only two are tested at a time.
TEST_FLAGS ?= -p 2 -timeout 30m
PACKAGES ?= ./...

.DEFAULT_GOAL := help
.PHONY: help build run demo test test-all test-servers lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/lockstep
	CGO_ENABLED=0 go build -o bin/ ./infra/cmd/lockstep

run: build ## Serve on 127.0.0.1:8080, with the data in .lockstep/
	@bin/lockstep serve

demo: build ## Run and check the main job on a terminal and two servers
	@CGO_ENABLED=0 go run ./infra/demo bin/lockstep

test: ## Run the tests that need only Go, and name the others
	@$(if $(RACE),,echo "Skipping the race detector, which needs a C compiler.")
	go run ./infra/tools/testreport $(RACE) $(TEST_FLAGS) $(PACKAGES)

test-all: test-servers ## Install the test servers and run every test
	LOCKSTEP_TEST_ALL=1 go run ./infra/tools/testreport -race $(TEST_FLAGS) $(PACKAGES)

test-servers:
	@set -e; for script in $(wildcard infra/test/testenv/install/*.sh); do echo "$$script"; TOOLS="$(TOOLS)" bash "$$script"; done

lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(GOLANGCI_LINT) run $(PACKAGES)

$(GOLANGCI_LINT):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

include $(wildcard infra/tools/make/*.mk)
