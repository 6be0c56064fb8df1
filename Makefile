PYTHON ?= python$(shell cat .python-version)
# The reference audio, for `make model` and the tests on real speech. See docs/training.md.
export EDGE_INTOX_AUDIO ?= ../shared/audio
# Named exactly, so that pip takes a CPU build where one is on offer.
TORCH ?= torch==2.16.0
PEERS ?= papers

BIN = .venv/bin
PIP = $(BIN)/pip install --quiet --disable-pip-version-check
CORPUS = $(EDGE_INTOX_AUDIO)/speech.csv --sober $(EDGE_INTOX_AUDIO)/sittings.csv \
	--noise $(EDGE_INTOX_AUDIO)/noise --work build/work

.PHONY: demo test lint lab papers model calibration figures docs bench bench-kernels bench-interfaces bench-fleet demo-audio prompts picture clean

demo: .venv/.with-base
	$(BIN)/edge-intox demo

# Tests start hundreds of commands, and where Python may not cache bytecode, each would compile it.
test: .venv/.with-test
	$(BIN)/python -m compileall -q edge_intox
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(if $(SLOW),,-m "not slow")

lint: lab .venv/.with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: .venv/.with-lab

papers: .venv/.with-papers

model: lab
	$(BIN)/edge-intox train $(CORPUS) --from-scratch --steps 18000 --out models --replace
	$(MAKE) figures

calibration: .venv/.with-calibrate
	$(BIN)/edge-intox calibrate $(CORPUS) --out build/model --replace

figures: lab
	$(BIN)/edge-intox evaluate $(CORPUS) --out models/evaluation \
		--responses $(EDGE_INTOX_AUDIO)/responses --lossless $(EDGE_INTOX_AUDIO)/lossless
	$(MAKE) docs

docs: .venv/.with-base
	$(BIN)/python -m tools.make_docs

# A peer that cannot be installed is left out. On a small board, install none: make bench PEERS=
bench: .venv/.with-base
	-$(if $(PEERS),$(MAKE) $(PEERS))
	$(BIN)/python -m tools.bench.peers

bench-kernels: .venv/.with-base
	$(BIN)/python -m tools.bench.kernels

bench-interfaces: .venv/.with-fleet
	$(BIN)/python -m tools.bench.interfaces $(ONLY)

bench-fleet: .venv/.with-fleet
	$(BIN)/python -m tools.bench.fleet

demo-audio: lab
	$(PIP) piper-tts huggingface_hub
	$(BIN)/python -m tools.make_demo_audio

prompts: .venv/.with-base
	$(PIP) piper-tts huggingface_hub
	$(BIN)/python -m tools.make_prompts

picture: .venv/.with-base
	$(BIN)/python -m tools.make_picture

clean:
	rm -rf .venv build dist

.venv/.with-base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	$(BIN)/python -m compileall -q edge_intox
	@touch $@

.venv/.with-lab: .venv/.with-base
	$(PIP) "$(TORCH)" --editable ".[lab]"
	@touch $@

.venv/.with-papers: .venv/.with-lab
	$(PIP) --editable ".[papers]"
	@touch $@

.venv/.with-calibrate .venv/.with-fleet .venv/.with-test .venv/.with-lint: .venv/.with-%: .venv/.with-base
	$(PIP) --editable ".[$*]"
	@touch $@
