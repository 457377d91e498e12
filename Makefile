# `make run` and `make test` first install what is missing, with apt and so as root or with sudo.

.PHONY: run test test-quick lint test-gpu test-more-mpis more-mpis bench dist
MORE_MPIS := $(CURDIR)/target/more-mpis

run:
	@scripts/install-packages run
	cargo run --profile first-run --locked -p halobench -- run quick

# Apart from the simulations, one test at a time: most of them launch ranks that are bound to the same cores.
test:
	@scripts/install-packages test
	cargo test --workspace --locked -- simulations::
	cargo test --workspace --locked -- --skip simulations:: --test-threads=1

# The unit, property and snapshot tests, and the check of imports. They launch nothing.
test-quick:
	@scripts/install-packages run
	cargo test --workspace --locked --lib --bins --test properties --test snapshots --test agreement -- --skip simulations::
	cargo test --workspace --locked --test product imports_between_modules

lint:
	@scripts/install-packages run
	cargo fmt --all --check
	cargo check --workspace --locked
	cargo clippy --workspace --all-targets --locked -- -D warnings

# GPU=hip for AMD. HALOBENCH_SITE may name a site file; it must allow eight ranks.
test-gpu:
	cargo test --locked -p halobench --test gpu -- --ignored --test-threads=1

more-mpis:
	scripts/install-more-mpis $(MORE_MPIS)

test-more-mpis: more-mpis
	MORE_MPIS=$(MORE_MPIS)/site.yaml cargo test --locked -p halobench --test product -- backends::host real_imb more_mpis every_listed_algorithm --include-ignored --test-threads=1

# PARTS chooses among: host petsc packed fields grids memory launches jacobi pingpong latency starts osu qualify slowed settling tuning rules capture fit plan database gpu gpu-libraries gpu-queues.
bench:
	@scripts/install-packages bench
	$(if $(wildcard $(MORE_MPIS)/intel),INTEL_MPI=$(MORE_MPIS)/intel) cargo bench --locked -p halobench --bench speed -- $(PARTS)

dist:
	@scripts/install-packages dist
	scripts/dist
