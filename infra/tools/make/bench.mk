BENCH ?= .

.PHONY: bench

bench: test-servers ## Measure Lockstep beside its baselines; BENCH=Pairs picks by name
	@test "$$(stat -f -c %T "$${TMPDIR:-/tmp}")" != tmpfs || { echo "Set TMPDIR to a folder on a disk: on tmpfs, a durable write costs nothing."; exit 1; }
	cd infra/test/bench && LOCKSTEP_TEST_ALL=1 go test -timeout 0 -run '^$$' -benchtime 1x -bench '$(BENCH)' $(ARGS)
