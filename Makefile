# The usual commands. CMakeLists.txt has the build itself.
PREFIX ?= /usr/local
CMAKE = cmake --log-level=WARNING $(CMAKE_FLAGS)
TOOLS = build/venv/bin
PYTHON ?= python3.15
# pulsar-client has no build for Python 3.15, so the service tests run on the oldest supported release.
SERVICES_PYTHON ?= python$(file < .python-version)

# No target may reach AWS or a metadata service. See tests/aws_isolation.py.
$(foreach name,$(filter AWS_%,$(.VARIABLES)),$(eval undefine $(name)))
$(foreach assignment,$(file < tests/aws_isolation.env),$(eval export $(assignment)))

# Prerequisites are made in order, packages first. Ninja does the parallel work.
.NOTPARALLEL:
.PHONY: all build-packages demo test test-builds test-services test-cluster test-deploy wheel test-wheel lint fuzz bench bench-quick install clean

# Installs nothing.
all:
	@test -f build/build.ninja || $(CMAKE) --preset release -DCMAKE_INSTALL_PREFIX=$(PREFIX)
	@cmake --build build

build-packages:
	@scripts/install-packages build

demo: build-packages all
	build/tailrace run --output table examples/shop.sql

$(TOOLS)/.ready: tests/requirements.txt
	@scripts/install-packages test
	$(PYTHON) -m venv build/venv
	$(TOOLS)/pip install --quiet --disable-pip-version-check -r tests/requirements.txt
	@touch $@

test-builds: build-packages all $(TOOLS)/.ready
	@test -f build/asan/build.ninja || $(CMAKE) --preset asan
	@test -f build/tsan/build.ninja || $(CMAKE) --preset tsan
	@cmake --build build/asan --target tailrace unit_tests
	@cmake --build build/tsan --target tailrace

test: test-builds
	@PATH="$(CURDIR)/$(TOOLS):$$PATH" tests/run

build/services/venv/.ready: tests/integration/requirements.txt
	@scripts/install-packages test
	$(SERVICES_PYTHON) -m venv build/services/venv
	build/services/venv/bin/pip install --quiet --disable-pip-version-check -r tests/integration/requirements.txt
	@touch $@

SERVICE_TESTS = PATH="$(CURDIR)/build/services/venv/bin:$$PATH" pytest -q -p no:cacheprovider $(PYTEST_FLAGS)

# Packages come first, since two files run at once and apt allows one caller.
test-services: test-builds build/services/venv/.ready
	@scripts/install-packages java databases browser
	@$(SERVICE_TESTS) -n 2 --dist loadfile tests/integration

# The fault tests at full length, and then how soon output resumes.
test-cluster: test-builds build/services/venv/.ready
	@CLUSTER_FAULTS=50 $(SERVICE_TESTS) tests/integration -k cluster
	build/services/venv/bin/python bench/cluster/recovery.py

# By hand: `tailrace deploy` against a Kubernetes control plane, which needs micromamba, and Hadoop's miniclusters.
test-deploy: build-packages all build/services/venv/.ready
	@TAILRACE=build/tailrace $(SERVICE_TESTS) tests/deployment

# The portable wheel for PYTHON, in dist/. It needs micromamba.
wheel:
	$(PYTHON) scripts/build_wheel.py

# By hand, as root: that wheel in a minimal Debian root, and an install from Git.
test-wheel: build-packages wheel build/services/venv/.ready
	@scripts/install-packages java databases wheel
	@$(SERVICE_TESTS) tests/wheel

lint: test-builds
	@scripts/install-packages lint
	@PATH="$(CURDIR)/$(TOOLS):$$PATH" scripts/lint

# Each target runs for FUZZ_SECONDS, and keeps what it learns under build/fuzz/.
fuzz:
	@scripts/install-packages build lint
	@test -f build/fuzz/build.ninja || $(CMAKE) --preset fuzz
	@cmake --build build/fuzz --target fuzzers
	@tests/fuzz/run build/fuzz $(or $(FUZZ_SECONDS),600)

build/bench-venv/.ready: bench/requirements.txt
	@scripts/install-packages bench
	python3 -m venv build/bench-venv
	build/bench-venv/bin/pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	@touch $@

bench: build-packages all build/bench-venv/.ready
	build/bench-venv/bin/python bench/bench.py --json build/nexmark.json $(BENCH_FLAGS)
	build/bench-venv/bin/python bench/report.py build/nexmark.json build/nexmark.svg

bench-quick: build-packages all $(TOOLS)/.ready
	$(TOOLS)/python bench/bench.py --engines duckdb tailrace --runs 2 --data build/nexmark-data --hold 3.5

install: all
	@$(CMAKE) --preset release -DCMAKE_INSTALL_PREFIX=$(PREFIX)
	cmake --install build

clean:
	rm -rf build
