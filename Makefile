# A thin front for CMake. Targets that need more than a compiler run scripts/setup.sh first.
JOBS ?= $(shell nproc)
TOOLS = PATH="$(CURDIR)/build/venv/bin:$(CURDIR)/build/venv/cuda/bin:$$PATH"

.PHONY: all demo test test-tools outputs test-stress test-packages test-gpu bench catalog test-catalog lint install clean
.PHONY: translate-tool fuzz fuzzers dist test-dist windows test-windows

all:
	@scripts/setup.sh build
	cmake -S . -B build
	cmake --build build -j $(JOBS)

demo: all
	@scripts/setup.sh python
	$(TOOLS) scripts/demo.sh

# The tests run against a build with ASan and UBSan.
test: test-tools
	@scripts/setup.sh test
	$(TOOLS) cmake -S . -B build/test -DCUWHY_TESTS=ON -DCUWHY_SANITIZE=ON -DCUWHY_WERROR=ON \
		-DPython3_EXECUTABLE="$(CURDIR)/build/venv/bin/python"
	cmake --build build/test -j $(JOBS)
	cd build/test && $(TOOLS) ctest -j $(JOBS) --timeout 900 --output-on-failure

# What the tests of the installed files need: the shells that get completions, a man page checker, and builders.
test-tools:
	@scripts/setup.sh apt zsh fish mandoc pkg-config
	@scripts/setup.sh python
	@build/venv/bin/pip install -q --disable-pip-version-check build

translate-tool: all
	cmake --build build --target translate

# Rewrites tests/outputs, the translator's snapshots and docs/codes.md. Read the diff before you commit it.
outputs: translate-tool
	@scripts/setup.sh test
	$(TOOLS) python -m pytest -q tests/cli/test_outputs.py tests/cli/test_translate.py --rewrite
	$(TOOLS) python scripts/codes_page.py >docs/codes.md

# Threads, forks and signals under `cuwhy run`, 1,000 times.
test-stress: all
	@scripts/setup.sh test
	$(TOOLS) CUWHY_TEST_ROUNDS=1000 python -m pytest -q tests/cli/test_run.py -k do_not_disturb

# The translator on published wheels. It also downloads what the translator's tests in test-gpu need.
test-packages: translate-tool
	@scripts/setup.sh test
	@scripts/setup.sh packages
	$(TOOLS) python -m pytest -qs tests/packages

# Needs a GPU, nvcc and pytest. It installs nothing, because GPU nodes seldom allow that.
test-gpu: translate-tool
	$(TOOLS) CUWHY="$(CURDIR)/build/cuwhy" python3 -m pytest -rs tests/gpu

bench: all
	@scripts/setup.sh bench
	$(TOOLS) python3 bench/library_speed.py

# Adds what is new on PyPI to data/releases.tsv and data/wheels.tsv. See docs/internals/planner.md.
catalog: all
	@scripts/setup.sh catalog
	$(TOOLS) python3 scripts/refresh_catalog.py $(PACKAGES)

# Has uv resolve what `suggest` offers from PyPI, for each release and each Python that it claims.
test-catalog: all
	@scripts/setup.sh catalog
	$(TOOLS) python3 scripts/resolve_catalog.py $(PACKAGES)

lint:
	@scripts/setup.sh lint
	$(TOOLS) scripts/lint.sh

# `make fuzz` runs every target under ASan and UBSan, and `make fuzz-NAME` one. What a run learns stays in
# build/fuzz/corpus. An input that fails is written to build/fuzz/found: once the fault is fixed, move it to
# tests/fuzz/cases/NAME, where `make test` replays it.
FUZZ_SECONDS ?= 600

fuzz: $(patsubst tests/fuzz/fuzz_%.c,fuzz-%,$(wildcard tests/fuzz/fuzz_*.c))

fuzzers:
	@scripts/setup.sh build
	@scripts/setup.sh apt clang-14 libclang-rt-14-dev
	cmake -S . -B build/fuzz -DCMAKE_C_COMPILER=clang-14 -DCMAKE_CXX_COMPILER=clang++-14 \
		-DCUWHY_FUZZ=ON -DCUWHY_SANITIZE=ON
	cmake --build build/fuzz -j $(JOBS) --target fuzzers

fuzz-%: tests/fuzz/fuzz_%.c fuzzers
	@mkdir -p build/fuzz/corpus/$* build/fuzz/found
	build/fuzz/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=build/fuzz/found/$*- \
		-print_final_stats=1 build/fuzz/corpus/$* $(wildcard tests/fuzz/cases/$*) $$(sed -n 's|^// Seeds: ||p' $<)

# The release for Linux. See docs/install.md.
dist:
	JOBS=$(JOBS) packaging/dist.sh

# The tests of the program and of the Python package, on the files that are released.
# The translator's own need a tool that is not released.
test-dist: dist test-tools
	@scripts/setup.sh test
	$(TOOLS) CUWHY="$(CURDIR)/dist/cuwhy" CUWHY_PACKAGE="$$(echo dist/cuwhy-*.whl)" \
		python -m pytest -q tests/dist tests/install/test_python.py tests/cli --ignore tests/cli/test_translate.py

# cuwhy.exe, cross-built with mingw-w64. See docs/windows.md.
windows:
	@command -v cmake >/dev/null || scripts/setup.sh apt cmake
	@scripts/setup.sh apt gcc-mingw-w64-x86-64-win32 g++-mingw-w64-x86-64-win32 dpkg-dev
	JOBS=$(JOBS) packaging/static_libraries.sh x86_64-w64-mingw32 packaging/mingw.cmake build/windows
	cmake -S . -B build/windows/cuwhy -DCMAKE_TOOLCHAIN_FILE="$(CURDIR)/packaging/mingw.cmake" $(WINDOWS_OPTIONS)
	cmake --build build/windows/cuwhy --target cuwhy -j $(JOBS)
	mkdir -p dist/windows
	x86_64-w64-mingw32-strip -o dist/windows/cuwhy.exe build/windows/cuwhy/cuwhy.exe
	packaging/windows_licences.sh >dist/windows/LICENSES.txt

# Debian's Wine has no preloader, so a heap at a random address can take a page that Wine needs to start.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

test-windows: WINDOWS_OPTIONS = -DCUWHY_WERROR=ON
test-windows: windows
	@scripts/setup.sh apt wine wine64
	@scripts/setup.sh python
	build/venv/bin/pip install -q --disable-pip-version-check -r tests/requirements.txt
	$(TOOLS) $(FIXED_ADDRESSES) python -m pytest -q tests/windows

install: all
	cmake --install build

clean:
	rm -rf build dist
