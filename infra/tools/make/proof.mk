SEEDS ?= 2000
FIRST_SEED ?= 1
FUZZ_TIME ?= 3s

.PHONY: simulate fuzz

# Without the race detector, under which a seed costs ten times as much.
simulate: ## Run SEEDS seeds of the fault simulation, from FIRST_SEED
	cd infra/test/sim && CGO_ENABLED=0 go test -timeout 0 -run TestPromises -seeds $(SEEDS) -first-seed $(FIRST_SEED)

# Go fuzzes one function at a time. `go test -fuzz` would also compile every
# dependency again, with counters; this puts them in the project's packages only.
fuzz: ## Fuzz each parser for FUZZ_TIME
	@grep -rHoE --include='*_test.go' '^func Fuzz[A-Za-z0-9]+' functions infra shared | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		CGO_ENABLED=0 go test -c -vet=off -gcflags='./...=-d=libfuzzer' -o bin/fuzz.test "./$${file%/*}" || exit; \
		(cd "$${file%/*}" && "$(CURDIR)/bin/fuzz.test" -test.run '^$$' -test.fuzz "^$$name\$$" -test.fuzztime $(FUZZ_TIME) \
			-test.fuzzminimizetime 1s -test.fuzzcachedir "$(CURDIR)/bin/corpus/$${file%/*}") || exit; \
	done
