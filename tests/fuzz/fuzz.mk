# make fuzz        install what is missing, and run each target for FUZZ_SECONDS (docs/fuzzing.md)
# make fuzz-npy    run one of them

FUZZ_CC ?= clang-22
FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_SOURCES := $(addprefix tests/fuzz/,fuzz.c bundle.c made.c) $(wildcard tests/fuzz/targets/*.c)

# No target feeds the runner, so it goes in as it is.
FUZZ_PLAIN := $(filter runner/% %.cpp,$(LIBRARY_SOURCES)) $(GENERATED)
FUZZ_TRACED := $(filter-out $(FUZZ_PLAIN),$(LIBRARY_SOURCES)) $(FUZZ_SOURCES)

build/traced/%.c.o: %.c | $(SCHEMA).h
	$(call run,CLANG,$(FUZZ_CC) $(C_LANGUAGE) -w -g $(SANITIZE) -fsanitize=fuzzer-no-link \
	  -MMD -MP -c -o $@ $<)

build/fuzzer: $(call objects,traced,$(FUZZ_TRACED)) \
    $(call objects,release,$(FUZZ_PLAIN) tests/fuzz/fuzzer.c $(wildcard tests/fuzz/mutate*.c))
	$(call run,LINK,$(FUZZ_CC) $(LDFLAGS) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBS))

build/fuzz_replay: $(call objects,sanitized,tests/fuzz/replay.c $(FUZZ_SOURCES)) \
    build/sanitized/libtank.a
	$(call run,LINK,$(CC) $(LDFLAGS) $(SANITIZE) -o $@ $^ $(LIBS))

test-programs: build/fuzz_replay

.PHONY: fuzz
fuzz:
	@scripts/setup.sh full
	@$(MAKE) --keep-going $(addprefix fuzz-,$(FUZZ_TARGETS))

fuzz-%: build/fuzzer build/tank
	@PYTHONPATH=tests $(VENV)/python -m fuzz $* $(FUZZ_SECONDS)
