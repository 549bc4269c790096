BENCH ?= .

.PHONY: bench

# Release 1 is built once more, as it was shipped: the tests' copy has flags that slow it.
bench: test-servers ## Measure Lockstep beside its baselines; BENCH=Pairs picks by name
	@test "$$(stat -f -c %T "$${TMPDIR:-/tmp}")" != tmpfs || { echo "Set TMPDIR to a folder on a disk: on tmpfs, a durable write costs nothing."; exit 1; }
	GOFLAGS= TOOLS="$(TOOLS)/bench" sh infra/test/testenv/install/release1.sh
	cd infra/test/bench && LOCKSTEP_TEST_ALL=1 go test -timeout 0 -run '^$$' -benchtime 1x -bench '$(BENCH)' $(ARGS)
