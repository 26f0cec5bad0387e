# make         build/dirk and build/libdirk.so; needs a C compiler and CMake
# make demo    compile, run and verify a GEMM on the GPU, or else on the simulator
# make test    install what the tests need, and run them; DIRK_DEVICE=gpu runs them on hardware
# make lint    check the format and run the linters; TIDY_FILES=... spares clang-tidy the rest
# make format  mend the format
# make reference  write docs/reference.md from the docstrings of lib/
# make fuzz    run each program of tests/fuzz for FUZZ_SECONDS; FUZZ_TARGETS="language npy" chooses among them
# make bench   measure the figures of docs/performance.md
BUILD ?= build
CMAKE_FLAGS ?=
PYTEST_FLAGS ?= -n auto --maxprocesses=8
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CFLAGS ?= -O1
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
CLANG ?= $(shell command -v clang-14 || echo clang)
CLANG_FORMAT ?= $(shell command -v clang-format-14 || echo clang-format)
CLANG_TIDY ?= $(shell command -v clang-tidy-14 || echo clang-tidy)

C_FILES = $(shell find cmake include src python tests bench examples -name '*.[ch]')
TIDY_FILES ?= $(filter %.c,$(C_FILES))
# The states that the analyser may visit in one function. Its own default, 225000, takes five times as long.
TIDY_NODES ?= 30000
PYTHON_INCLUDE = $$(.venv/bin/python -c "import sysconfig; print(sysconfig.get_path('include'))")
TIDY_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc -isystem $(PYTHON_INCLUDE) -Wall -Wextra -Werror -fno-caret-diagnostics \
    -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
COMPILE = --no-print-directory -s $(PARALLEL) -C $(BUILD)

define configure
@command -v cmake >/dev/null || { echo "Dirk is built with CMake 3.16 or newer: install cmake" >&2; exit 1; }
@cmake -S . -B $(BUILD) -G "Unix Makefiles" $(1) $(CMAKE_FLAGS) >/dev/null
endef

.PHONY: all demo test lint format reference fuzz bench clean
.NOTPARALLEL:

all:
	$(call configure)
	@$(MAKE) $(COMPILE)

demo: all
	$(BUILD)/dirk profile --operation=gemm --m=512 --n=512 --k=512 --A=bf16:row --B=bf16:column --arch=sm_90a --format=table

test:
	@scripts/install-test-tools
	$(call configure,-DDIRK_TESTS=ON)
	@$(MAKE) $(COMPILE)
	cd $(BUILD) && ctest --output-on-failure -j $(JOBS)
	PATH="$$PATH:$(CURDIR)/.venv/bin" DIRK_BUILD=$(BUILD) .venv/bin/python -m pytest -q $(PYTEST_FLAGS)

lint:
	@scripts/install-test-tools
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	@.venv/bin/ruff check --quiet . && .venv/bin/ruff format --quiet --diff .
	@.venv/bin/mypy --no-error-summary
	@ls -S $(TIDY_FILES) | xargs -P $(JOBS) -I FILE $(CLANG_TIDY) --quiet FILE -- $(TIDY_FLAGS)

reference:
	@scripts/install-test-tools
	.venv/bin/python -B python/interface --reference=docs/reference.md

format:
	@scripts/install-test-tools
	@$(CLANG_FORMAT) -i $(C_FILES)
	@.venv/bin/ruff check --quiet --select I --fix . && .venv/bin/ruff format --quiet .

fuzz:
	@cmake -S . -B $(BUILD)/fuzz -G "Unix Makefiles" -DCMAKE_C_COMPILER=$(CLANG) -DDIRK_FUZZ=ON \
	    -DCMAKE_BUILD_TYPE=Fuzz "-DCMAKE_C_FLAGS_FUZZ=$(FUZZ_CFLAGS)" >/dev/null
	@$(MAKE) $(COMPILE)/fuzz $(addprefix fuzz_,$(FUZZ_TARGETS))
	@python3 -B tests/fuzz/run.py $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: all
	@$(MAKE) $(COMPILE) bench_calls bench_compile
	@bench/figures $(BUILD)

clean:
	rm -rf $(BUILD)
