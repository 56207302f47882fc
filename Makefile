# make            build build/tank, its man page and its completions; installs nothing
# make setup      install the Debian packages that the build needs
# make nightly    install what is missing, build, and run the main job
# make test       install what is missing, and run each kind of check on a small sample
# make test-full  the same with the full counts and the large models
# make lint       formatters, linters, types and layers (`make format` mends the first)
# make fuzz       each parser under libFuzzer, for ten minutes (docs/fuzzing.md)
# make bench      tank beside its peers
# make install    into PREFIX, under DESTDIR (`make uninstall` undoes it)
# make deb        a Debian package, in build/
# make dist       a source archive, in build/
# make gpu-bundle a folder to take to a machine with a GPU, in build/ (docs/gpu-check.md)
#
# SETUP=no keeps any of these from installing what is missing. docs/install.md has the rest.

LLVM_CONFIG ?= $(firstword $(shell command -v llvm-config-22 || command -v llvm-config) llvm-config-22)
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22
PROTOC_C ?= protoc-c
CFLAGS ?= -O2 -g
HARDENING ?= -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= $(if $(shell command -v mold),-fuse-ld=mold)
export SETUP ?= yes
export TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tank-dev
VENV := $(TOOLS)/venv/bin

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc) --no-print-directory
endif
.DELETE_ON_ERROR:
.SECONDARY:

# ---- Sources

find = $(sort $(shell find $(wildcard $1) -type f \( $(foreach name,$2,-name '$(name)' -o) -false \)))
LAYERS := tank store gen runner nightly
LIBRARY_SOURCES := $(call find,$(LAYERS),*.c *.cpp)
SCHEMA := build/onnx/schema.pb-c
GENERATED := build/embedded.c $(SCHEMA).c
CLI_SOURCES := $(wildcard cli/*.c)
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
EMBEDDED := $(sort $(wildcard tank/zoo/* gen/import/*.py runner/plan/plan.h runner/player/*) \
  $(call find,$(LAYERS),*.glsl *.sql *.html *.xml *.css *.js *.in))
C_FILES := $(call find,$(LAYERS) cli packaging tests,*.c *.h *.cpp)
SHELL_FILES := .ci/run $(call find,scripts packaging nightly tests,*.sh *.sbatch)
PYTHON_SOURCES := $(call find,$(LAYERS) examples scripts,*.py)

# ---- Flags. They are found on first use, since setup may have to install their packages first.

once = $(eval $1 := $$(shell $2))$($1)
PACKAGES := expat jansson libcrypto libcurl libmicrohttpd libprotobuf-c libutf8proc libzip sqlite3 \
  vulkan yaml-0.1 zlib
SHADER_PACKAGES := glslang spirv
LLVM_INCLUDES = $(call once,LLVM_INCLUDES,$(LLVM_CONFIG) --includedir)
LLVM_LIBDIR = $(call once,LLVM_LIBDIR,$(LLVM_CONFIG) --libdir)
PACKAGE_FLAGS = $(call once,PACKAGE_FLAGS,pkg-config --cflags $(PACKAGES))
PACKAGE_LIBS = $(call once,PACKAGE_LIBS,pkg-config --libs $(PACKAGES) $(SHADER_PACKAGES))

# Warnings are errors with the compiler that CI has. Another may know more of them, and still builds.
WERROR ?= $(if $(filter 12,$(shell $(CC) -dumpversion 2>/dev/null)),-Werror)
WARNINGS := -Wall -Wextra -Wshadow -Wconversion $(WERROR) -Wno-unused-parameter \
  -Wno-missing-field-initializers
INCLUDES = -I. -isystem $(LLVM_INCLUDES) $(PACKAGE_FLAGS) $(CPPFLAGS)
# Without contraction, goldens have the same bits on every processor. The rest is for tank/base/simd.h.
FLOATS := -ffp-contract=off -fopenmp-simd -fno-trapping-math -fno-math-errno
C_LANGUAGE = -std=c11 -D_GNU_SOURCE -pthread $(FLOATS) $(INCLUDES) $(WARNINGS)
CXX_LANGUAGE = -std=c++17 -fno-rtti $(INCLUDES) $(WARNINGS)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Linked statically, MLIR adds 2 ms to start-up; its shared libraries would add 26 ms and 257 MB.
LIBS = -pthread -Wl,--gc-sections -L$(LLVM_LIBDIR) -Wl,--start-group \
  $(patsubst $(LLVM_LIBDIR)/lib%.a,-l%,$(wildcard $(LLVM_LIBDIR)/libMLIR*.a)) \
  -lLLVMSupport -lLLVMDemangle $(PACKAGE_LIBS) -lglslang-default-resource-limits \
  -Wl,--end-group -lstdc++ -lm

# ---- Building

objects = $(addprefix build/$1/,$(addsuffix .o,$2))
define run
@mkdir -p $(@D)
@echo '  $1 $@'
@$2
endef

.PHONY: all
all: build/tank build/tank.1 build/tank.bash build/tank.zsh

build/dependencies.ok:
	@CC='$(CC)' CXX='$(CXX)' LLVM_CONFIG='$(LLVM_CONFIG)' PROTOC_C='$(PROTOC_C)' \
	  scripts/check-dependencies.sh $(PACKAGES) $(SHADER_PACKAGES)
	@mkdir -p build && touch $@

build/tank: $(call objects,release,$(CLI_SOURCES)) build/release/libtank.a
	$(call run,LINK,$(CC) $(LDFLAGS) -o $@ $^ $(LIBS))

build/unit/%: build/sanitized/tests/unit/%.c.o $(call objects,sanitized,$(UNIT_SUPPORT)) \
    build/sanitized/libtank.a
	$(call run,LINK,$(CC) $(LDFLAGS) $(SANITIZE) -o $@ $^ -lcmocka $(LIBS))

# The list of sources is a prerequisite, so that a removed file leaves the build.
build/%/libtank.a: $(call objects,%,$(LIBRARY_SOURCES) $(GENERATED)) build/sources
	$(call run,AR,rm -f $@ && $(AR) qcsT $@ $(filter %.o,$^))

build/release/%.c.o: %.c | $(SCHEMA).h
	$(call run,CC,$(CC) $(C_LANGUAGE) $(HARDENING) $(CFLAGS) -MMD -MP -c -o $@ $<)

build/sanitized/%.c.o: %.c | $(SCHEMA).h
	$(call run,CC,$(CC) $(C_LANGUAGE) $(CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<)

# MLIR's inline code must be built as its libraries were, so this is never sanitized.
build/release/%.cpp.o: %.cpp | build/dependencies.ok
	$(call run,CXX,$(CXX) $(CXX_LANGUAGE) -O1 -DNDEBUG -MMD -MP -c -o $@ $<)

build/sanitized/%.cpp.o: build/release/%.cpp.o
	$(call run,COPY,cp $< $@)

build/embedded.c: scripts/embed.sh $(EMBEDDED) build/sources
	$(call run,EMBED,$< $(EMBEDDED) >$@)

build/onnx/%.pb-c.c build/onnx/%.pb-c.h: gen/onnx/%.proto | build/dependencies.ok
	$(call run,PROTOC,$(PROTOC_C) -Igen/onnx --c_out=$(@D) $<)

build/sources: FORCE
	@mkdir -p build; list='$(LIBRARY_SOURCES) $(EMBEDDED)'; \
	  [ "$$list" = "$$(cat $@ 2>/dev/null)" ] || echo "$$list" >$@

.PHONY: FORCE clean
clean:
	rm -rf build

-include $(shell find build -name '*.d' 2>/dev/null)

include packaging/packaging.mk
include tests/fuzz/fuzz.mk

# ---- Running and checking

UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(UNIT_SOURCES))
PYTEST = $(VENV)/python -m pytest -q -n $(shell nproc) --dist worksteal

.PHONY: setup nightly test test-full test-programs unit bench lint lint-files format
setup:
	@scripts/setup.sh build

nightly: setup
	@$(MAKE) all
	build/tank nightly

test:
	@scripts/setup.sh test
	@$(MAKE) test-programs unit
	$(PYTEST) -m 'not full'

test-full: export TANK_TEST_FULL := 1
test-full:
	@scripts/setup.sh full
	@$(MAKE) test-programs unit
	$(PYTEST)

PROGRAMS := build/compile_shader build/random_models build/tokenize
test-programs: all $(PROGRAMS)

$(PROGRAMS): build/%: build/release/tests/programs/%.c.o build/release/libtank.a
	$(call run,LINK,$(CC) $(LDFLAGS) -o $@ $^ $(LIBS))

test-programs: $(patsubst tests/layer/%.json,build/%_layer.so,$(wildcard tests/layer/*.json))

build/%_layer.so: tests/layer/%.c $(wildcard tests/layer/*.h) | build/dependencies.ok
	$(call run,CC,$(CC) $(C_LANGUAGE) $(CFLAGS) -shared -fPIC -o $@ $<)

# tank as other compilers build it, for tests/cli/test_compilers.py. conda-forge's GCC has a C
# library of its own, and must be told to use the system's.
CC_gcc14 = $(TOOLS)/gcc14/bin/$(shell uname -m)-conda-linux-gnu-gcc --sysroot=/ \
  -idirafter /usr/include/$(shell $(CC) -print-multiarch)
CC_clang = clang-22

define built_by
build/tank-$1: $(call objects,$1,$(CLI_SOURCES) $(filter %.c,$(LIBRARY_SOURCES))) \
    $(call objects,release,$(filter %.cpp,$(LIBRARY_SOURCES)) $(GENERATED))
	$$(call run,LINK,$$(CC) $$(LDFLAGS) -o $$@ $$^ $$(LIBS))

build/$1/%.c.o: %.c | $(SCHEMA).h
	$$(call run,CC,$$(CC_$1) $$(C_LANGUAGE) -Wno-error $$(HARDENING) -O2 -MMD -MP -c -o $$@ $$<)
endef
$(foreach compiler,gcc14 clang,$(eval $(call built_by,$(compiler))))

unit: $(UNIT_TESTS:build/unit/%=unit-%)
unit-%: export MESA_SHADER_CACHE_DISABLE ?= false
unit-%: build/unit/%
	@$< >$<.log 2>&1; status=$$?; cat $<.log; exit $$status

bench:
	@scripts/setup.sh bench
	@$(MAKE) test-programs
	PYTHONPATH=tests:gen/python:gen/import $(VENV)/python -m bench $(BENCH)

lint:
	@scripts/setup.sh test
	@$(MAKE) lint-files

lint-files: $(patsubst %,build/tidy/%.ok,$(filter-out %.h,$(C_FILES)))
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	@shellcheck $(SHELL_FILES)
	@scripts/check-layers.sh
	@$(VENV)/ruff check --quiet .
	@$(VENV)/ruff format --check --quiet .
	@$(if $(PYTHON_SOURCES),$(VENV)/mypy $(PYTHON_SOURCES))

# Through the object, a file is checked again when one of its headers changes.
build/tidy/%.c.ok: %.c build/sanitized/%.c.o .clang-tidy
	$(call run,TIDY,$(CLANG_TIDY) --quiet $< -- $(C_LANGUAGE) && touch $@)

build/tidy/%.cpp.ok: %.cpp .clang-tidy
	$(call run,TIDY,$(CLANG_TIDY) --quiet $< -- $(CXX_LANGUAGE) && touch $@)

format:
	@$(CLANG_FORMAT) -i $(C_FILES)
	@$(VENV)/ruff check --quiet --fix-only .
	@$(VENV)/ruff format --quiet .
