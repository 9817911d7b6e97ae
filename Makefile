PYTHON ?= python3
TFX_PYTHON ?= python3.10
BIN := .venv/bin
INSTALLED := .venv/.installed
COMPILE := $(BIN)/uv pip compile --quiet pyproject.toml --python $(BIN)/python --python-version 3.11 --no-annotate \
	--custom-compile-command 'make lock'

.PHONY: install demo test test-slow test-cloud bench lint docs lock

install: $(INSTALLED)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Nighttrain needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# Without compiled bytecode, the first import of TensorFlow takes three times as long.
$(INSTALLED): requirements.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraint requirements.txt --editable '.[airflow,cluster,delta,kubeflow,slack]' --group dev
	@$(BIN)/python -m compileall -q include plugins
	@touch $@

demo: install
	@$(BIN)/python -m nighttrain.cli.demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m 'not slow'

test-slow: install .venv/apps/oldest .venv/apps/newest .venv/apps/kfp tests/clients/node_modules
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m slow

# What an app has, for the tests of the Python client: only LiteRT and NumPy.
.venv/apps/oldest: PACKAGES := ai-edge-litert==1.4.0
.venv/apps/newest: PACKAGES := --constraint requirements.txt ai-edge-litert
# This only fills uv's cache, from which the test of Dockerfile.train installs.
.venv/apps/kfp: PACKAGES := --constraint requirements-train.txt kfp
.venv/apps/%: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@.new
	$(BIN)/uv pip install --quiet --python $@.new/bin/python $(PACKAGES) numpy
	@mv $@.new $@

# LiteRT.js and TypeScript. Without npm, the tests that need them are skipped.
tests/clients/node_modules: tests/clients/package.json
	if command -v npm > /dev/null; then \
		npm install --prefix tests/clients --no-package-lock --no-audit --no-fund --ignore-scripts && touch $@; fi

# Billed: it runs three small jobs.
test-cloud: install
	@test -n "$(PROJECT)" -a -n "$(REGION)" -a -n "$(BUCKET)" -a -n "$(IMAGE)" || \
		{ echo "Give PROJECT, REGION, BUCKET (as gs://NAME) and IMAGE."; exit 2; }
	NIGHTTRAIN_REAL_CLOUD="$(PROJECT) $(REGION) $(BUCKET) $(IMAGE)" $(BIN)/pytest -k 'bucket or test_service' \
		tests/store/test_store.py tests/releases/test_promises.py tests/vertex/test_service.py

# Twenty minutes, on a machine that does nothing else.
bench: install
	$(BIN)/python -m benchmarks.against_tfx $(TFX_PYTHON)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python .ci/check_layout.py

docs: install
	$(BIN)/python docs/generate.py

# kfp pins a Kubernetes client that Airflow's provider refuses, so it is only in the lock of the training image.
# The first step finds versions that Airflow's usual providers accept too, without adding those to the lock.
LOCKED_EXTRAS := --universal $(addprefix --extra ,airflow cluster delta slack)
lock: | $(BIN)/uv
	cp requirements.txt .venv/beside-providers.txt
	$(COMPILE) .ci/providers.txt $(LOCKED_EXTRAS) --output-file .venv/beside-providers.txt
	$(COMPILE) $(LOCKED_EXTRAS) --constraint .venv/beside-providers.txt --output-file requirements.txt
	$(COMPILE) --python-platform x86_64-manylinux_2_36 --extra kubeflow --extra gpu --constraint requirements.txt \
		--output-file requirements-train.txt

# The secrets of docker-compose.yaml. The database depends on them, so they are never made anew.
.env:
	@umask 077 && $(PYTHON) -c 'import base64, secrets; \
		[print(f"{name}={secrets.token_hex(size)}") for name, size in [("NIGHTTRAIN_PASSWORD", 12), \
			("POSTGRES_PASSWORD", 24), ("REDIS_PASSWORD", 24), ("API_SECRET", 32), ("JWT_SECRET", 64)]]; \
		print("FERNET_KEY=" + base64.urlsafe_b64encode(secrets.token_bytes(32)).decode())' > $@.new && mv $@.new $@
	@echo "Wrote .env. The password of admin is its NIGHTTRAIN_PASSWORD."
