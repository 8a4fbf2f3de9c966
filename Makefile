PYTHON ?= python3
BIN := .venv/bin
# Each worker has a lab of its own, and spends most of its time waiting for it.
WORKERS ?= 4
HELM ?= helm
# buildah and podman take the same arguments.
ENGINE ?= docker
DIST ?= dist
VERSION := $(shell sed -n 's/^appVersion: //p' helm/reactor/Chart.yaml)

.PHONY: demo test test-quick lint test-jaeger test-karpenter test-neighbours test-nodes test-compose
.PHONY: bench soak fuzz lock release release-wheel release-chart release-image registry-is-named

demo: .venv/.lab
	$(BIN)/reactor demo $(ARGS)

test: .venv/.dev
	@# The tests start reactor some 500 times, and Python may be set to keep no bytecode.
	@$(BIN)/python -m compileall -q reactor
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

test-quick: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not (lab or otlp_jaeger or karpenter or neighbours or nodes or compose)" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict reactor
	$(BIN)/lint-imports

test-jaeger: .venv/.dev
	$(BIN)/pytest -m otlp_jaeger --timeout 1800

# Karpenter listens on every interface, so its labs run in a network namespace of their own.
# Each file has a worker to itself, so that nothing waits behind the ten quiet minutes of one.
test-karpenter: .venv/.dev
	$(BIN)/python -m reactor.lab.isolation $(BIN)/pytest -m karpenter -n 3 --dist loadfile \
		--timeout 1100 $(ARGS)

# NEIGHBOURS names a folder of other projects' programs. docs/testing.md has its layout.
test-neighbours: export NEIGHBOURS := $(NEIGHBOURS)
test-neighbours: .venv/.dev
	@$(BIN)/python -m harness.neighbours
	$(BIN)/python -m reactor.lab.isolation --without-karpenter $(BIN)/pytest -m neighbours \
		-rfEs $(ARGS)

# Real kubelets. If root runs this, the tests run as a user who cannot write to the clone.
test-nodes: .venv/.dev
	$(BIN)/python -m reactor.lab.nodes.enclosure $(BIN)/pytest -m nodes -p no:cacheprovider \
		-o testpaths=tests/nodes --timeout 900 $(ARGS)

# docker-compose.yml on podman, in the same namespaces as the real nodes.
test-compose: .venv/.dev
	$(BIN)/python -m harness.compose
	$(BIN)/python -m reactor.lab.nodes.enclosure $(BIN)/pytest -m compose -p no:cacheprovider \
		-o testpaths=tests/compose --timeout 900 $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m tests.soak $(ARGS)

fuzz: .venv/.dev
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

lock: .venv/.dev
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file constraints.txt

release: registry-is-named release-wheel release-chart release-image

release-wheel: | $(BIN)/pip
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$(DIST)" .

# The packaged chart names the image that release-image builds, so it installs with no values.
release-chart: registry-is-named
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -R helm/reactor "$$copy" && \
		sed "s|^  repository: reactor$$|  repository: $${REGISTRY%/}/reactor|" \
			helm/reactor/values.yaml > "$$copy/reactor/values.yaml" && \
		"$(HELM)" package "$$copy/reactor" --destination "$(DIST)"

release-image: registry-is-named
	"$(ENGINE)" build --tag "$${REGISTRY%/}/reactor:$(VERSION)" .

registry-is-named:
	@printf '%s\n' "$$REGISTRY" | LC_ALL=C grep -Eqx '[a-z0-9][-a-z0-9._]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*/?' || \
		{ echo "Name a registry, in lower case and with no https://, such as REGISTRY=registry.example/team" >&2; exit 2; }

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "reactor needs Python 3.11 or later; name one with make PYTHON=..." >&2; exit 1; }
	@$(PYTHON) -m venv .venv || \
		{ echo "this Python cannot make an environment; install python3-venv" >&2; exit 1; }

.venv/.lab: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing reactor and its lab into .venv ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[lab]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing reactor and its test tools into .venv ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[lab,msk,dev]'
	@touch $@ .venv/.lab
